#!/bin/bash
# Downloads Debian packages with the host's apt sources and unpacks them into a folder. Nothing is
# installed, and the host's own apt state is not touched.
#
#   fetch.sh root    APT_FOLDER ARCHITECTURE FOLDER PACKAGE...   the packages and all they need
#   fetch.sh kernel  APT_FOLDER ARCHITECTURE FOLDER METAPACKAGE  its vmlinuz and overlay module
#   fetch.sh headers APT_FOLDER ARCHITECTURE FOLDER RELEASE      what building a module takes
#
# SUITE names another Debian release to take them from.
set -euo pipefail

job=$1 state=$(realpath -m "$2/$3${SUITE:+-$SUITE}") architecture=$3 folder=$(realpath -m "$4")
shift 4

apt() {
    "apt-$1" -c "$state/apt.conf" "${@:2}"
}

update_lists() {
    if [[ -n ${SUITE:-} ]]; then
        "${0%/*}/../debian-suite.sh" setup "$state" "$architecture" "$SUITE"
        return
    fi
    mkdir -p "$state/lists/partial" "$state/archives/partial"
    : >"$state/status"
    cat >"$state/apt.conf" <<EOF
#clear APT::Architectures;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
APT::Architecture "$architecture";
APT::Architectures { "$architecture"; };
APT::Install-Recommends "false";
APT::Sandbox::User "$(id -un)";
Acquire::Languages "none";
Acquire::Retries "3";
Dir::Cache "$state";
Dir::State "$state";
Dir::State::status "$state/status";
EOF
    # A source that has nothing to do with these packages may fail; a missing package shows below.
    apt get -qq update || true
}

# Packages hold absolute links, which would point into the host.
make_links_relative() {
    find "$folder" -type l -lname '/*' -printf '%p\0%l\0' |
        while IFS= read -rd '' link && IFS= read -rd '' target; do
            ln -sfn "$(realpath -ms --relative-to="${link%/*}" "$folder$target")" "$link"
        done
}

fetch_root() {
    apt get -qq --download-only install "$@"
    unpack_all "$folder"
    make_links_relative
}

# Downloads a package and those of its dependencies whose names match a pattern.
download_family() {
    local names
    names=$(apt cache depends --recurse --important "$1" 2>/dev/null | grep -E "^$2" |
        grep -v unsigned) || true
    if [[ -z $names ]]; then
        echo "apt has no $1 for $architecture; the guests need Debian 12's package sources" >&2
        exit 1
    fi
    # shellcheck disable=SC2086 # a list of words
    (cd "$state/archives" && apt get -qq download $names)
}

unpack_all() {
    for package in "$state"/archives/*.deb; do
        dpkg-deb --extract "$package" "$1"
    done
}

# Newer releases spread the image and its modules over several packages.
fetch_kernel() {
    local all=$folder/all
    download_family "$1" 'linux-(image|binary|modules)-[0-9]'
    unpack_all "$all"
    find "$all" -path '*/lib/modules/*' -name kernel -prune -printf '%h\n' | sed 's|.*/||' \
        >"$folder/release"
    find "$all" -type f -name 'vmlinuz*' -exec mv {} "$folder/vmlinuz" \;
    find "$all" -name 'overlay.ko*' -exec mv {} "$folder" \;
    rm -rf "$all"
}

# Debian's makefiles name the common headers by their installed path.
fetch_headers() {
    download_family "linux-headers-$1" 'linux-(headers|kbuild)-'
    unpack_all "$folder"
    make_links_relative
    sed -i "s|/usr/src/|$folder&|" "$folder/usr/src/linux-headers-$1/Makefile"
    ln -s "usr/src/linux-headers-$1" "$folder/build"
}

echo "  FETCH  $* ($architecture)"
mkdir -p "$state"
exec 9>"$state/fetch.lock"
flock 9
update_lists
rm -rf "$folder" "$state"/archives/*.deb
mkdir -p "$folder"
"fetch_$job" "$@"
rm -f "$state"/archives/*.deb
touch "$folder/.fetched"
