#!/bin/sh
# Usage: check-build.sh tools CC CPPFLAGS CLANG BPFTOOL PKG_CONFIG PACKAGE...
#        check-build.sh libbpf VERSION
# Says what is missing or too old, before anything is installed or compiled.
set -eu

oldest_libbpf=1.0
oldest_clang=13
oldest_kernel=5.10
status=0

is_older() {
    [ "$(printf '%s\n' "$1" "$2" | sort -V | head -n 1)" != "$2" ]
}

complain() {
    printf '%s\n  %s\n' "$1" "$2" >&2
    status=1
}

check_libbpf() {
    ! is_older "$1" "$oldest_libbpf" ||
        complain "libbpf $1 is too old: cgtally needs $oldest_libbpf or later" \
            "docs/install.md tells how to make a portable program, which needs no libbpf"
}

check_tools() {
    cc=$1 cppflags=$2 clang=$3 bpftool=$4 pkg_config=$5
    shift 5
    missing=
    for tool in "$cc" "$clang" "$bpftool" "$pkg_config"; do
        command -v "${tool%% *}" >/dev/null || missing="$missing $tool"
    done
    for package; do
        $pkg_config --exists "$package" 2>/dev/null || missing="$missing $package"
    done
    # Not every distribution's libpfm4 has a file for pkg-config.
    # shellcheck disable=SC2086 # they are lists of words
    if command -v "${cc%% *}" >/dev/null &&
        ! echo '#include <perfmon/pfmlib.h>' | $cc $cppflags -E - >/dev/null 2>&1; then
        missing="$missing libpfm4"
    fi
    [ -z "$missing" ] || complain "The build needs, and cannot find:$missing" \
        "on Debian and Ubuntu, run: sudo tools/install-deps.sh build"
    if version=$($pkg_config --modversion libbpf 2>/dev/null); then
        check_libbpf "$version"
    fi
    if version=$($clang -dumpversion 2>/dev/null) && is_older "$version" "$oldest_clang"; then
        complain "clang $version is too old: cgtally needs $oldest_clang or later" \
            "install a newer one, and name it: make CLANG=clang-$oldest_clang"
    fi
    # The program may be meant for another machine, so this is no failure.
    ! is_older "$(uname -r)" "$oldest_kernel" ||
        echo "Linux $(uname -r) is older than $oldest_kernel, the oldest that cgtally supports" >&2
}

case $1 in
tools) shift && check_tools "$@" ;;
libbpf) check_libbpf "$2" ;;
esac
exit "$status"
