#!/bin/sh
# Usage: install-deps.sh GROUP...
# Installs what is missing of these groups of Debian or Ubuntu packages, and says so.
set -eu

is_ubuntu() {
    grep -qE '^ID(_LIKE)?=.*ubuntu' /etc/os-release
}

packages_of() {
    case $1 in
    build)
        echo gcc libc6-dev make pkg-config clang libbpf-dev libjson-c-dev libmicrohttpd-dev \
            libncurses-dev libcap-dev zlib1g-dev libzstd-dev libgnutls28-dev libyaml-dev \
            libcrypt-dev libpfm4-dev
        if is_ubuntu; then echo linux-tools-generic; else echo bpftool; fi
        ;;
    test)
        echo libcriterion-dev g++ git tmux zsh man-db groff-base locales bsdutils util-linux curl \
            xz-utils bzip2 jq python3 ncurses-base openssl strace mount
        is_ubuntu || echo linux-perf
        ;;
    # The rest are for `.ci/run` and `make bench`, on Debian 12.
    lint) echo clang-format clang-tidy shellcheck libclang-rt-dev systemd yamllint ;;
    peer) echo xz-utils flex bison python3 llvm libelf-dev libtraceevent-dev ;;
    bench) echo libbpf-tools redis-server redis-tools ;;
    guest) echo qemu-system-x86 qemu-system-arm cpio gcc-aarch64-linux-gnu libc6-dev-arm64-cross ;;
    package) echo python3 dpkg-dev debhelper fakeroot lintian ;;
    # For `make test-release`.
    fleet) echo mmdebstrap buildah e2fsprogs iproute2 openssl time jq yq rpm ;;
    *)
        echo "install-deps: no group '$1'" >&2
        exit 2
        ;;
    esac
}

if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu, so nothing is installed; docs/install.md lists what is needed."
    exit 0
fi

missing=
for group; do
    packages=$(packages_of "$group")
    for package in $packages; do
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
            missing="$missing $package"
    done
done
[ -n "$missing" ] || exit 0

if [ "$(id -u)" != 0 ]; then
    echo "These packages are missing:$missing" >&2
    echo "  run this with sudo, or install them first" >&2
    exit 1
fi
apt-get update -qq
case $missing in *libbpf-dev*)
    offered=$(LC_ALL=C apt-cache policy libbpf-dev | sed -n 's/^ *Candidate: \([0-9]*:\)\?//p')
    "$(dirname "$0")/check-build.sh" libbpf "${offered%%-*}"
    ;;
esac
echo "Installing what is missing:$missing"
# shellcheck disable=SC2086 # a list of words
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
