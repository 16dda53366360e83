#!/bin/bash
# Usage: linux-source.sh CACHE [RELEASE]
# Prints the path of an archive of the Linux source: RELEASE's, or the newest that can be had. It
# looks in /usr/src and CACHE, then asks this machine's apt and, on Debian, the mirror's newer
# suites. A download is kept in CACHE. It installs nothing.
set -euo pipefail
shopt -s nullglob

cache=$(realpath -m "$1")
release=${2:-}
newer_suites=(trixie-backports sid)

fail() {
    echo "linux-source: $1" >&2
    exit 1
}

# Each line of an offer is "RELEASE RANK PLACE". Of two equal releases the higher rank is nearer.
offers_at_hand() {
    local file name
    for file in /usr/src/linux-source-*.tar.* "$cache"/linux-source-*.tar.*; do
        name=${file##*/linux-source-}
        echo "${name%%.tar.*} 3 $file"
    done
}

offers_of_apt() {
    apt-cache -c "$2" pkgnames linux-source- | sed -nE "s|^linux-source-([0-9.]+)$|\1 $1 $2|p"
}

choose() {
    awk -v wanted="$release" 'wanted == "" || ($1 "") == wanted' | sort -k1,1V -k2,2n | tail -n 1
}

download() {
    local package=linux-source-$1 archives
    echo "Downloading $package (about 160 MB)" >&2
    # apt's own user cannot write to a private folder.
    (cd "$scratch" && apt-get -c "$2" -qq -o APT::Sandbox::User="$(id -un)" download "$package") >&2 ||
        fail "cannot download $package; 'apt-get update' may help"
    dpkg-deb --extract "$scratch"/*.deb "$scratch/package"
    # Ubuntu's lies in a folder, with a link beside it.
    archives=("$scratch"/package/usr/src/{linux-source-*/,}linux-source-*.tar.*)
    ((${#archives[@]})) || fail "$package holds no source archive"
    place=$cache/$package.tar.${archives[0]##*.tar.}
    mv "${archives[0]}" "$place"
}

mkdir -p "$cache"
scratch=$(mktemp -d "$cache/download.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM

best=$(offers_at_hand | choose)
if [[ -z $release || -z $best ]] && command -v apt-cache >/dev/null; then
    : >"$scratch/own.conf"
    best=$({ echo "$best"; offers_of_apt 2 "$scratch/own.conf"; } | choose)
    if [[ -z $release || -z $best ]] && grep -qx 'ID=debian' /etc/os-release; then
        if "$(dirname "$0")/debian-suite.sh" setup "$scratch/newer" "$(dpkg --print-architecture)" \
            "${newer_suites[@]}" >&2; then
            best=$({ echo "$best"; offers_of_apt 1 "$scratch/newer/apt.conf"; } | choose)
        else
            echo "linux-source: going on with what this machine's own apt offers" >&2
        fi
    fi
fi
[[ -n $best ]] || fail "apt offers no linux-source${release:+-$release} package; 'apt-get update' may help"

read -r release rank place <<<"$best"
((rank == 3)) || download "$release" "$place"
echo "$place"
