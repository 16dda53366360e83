#!/bin/sh
# Usage: build-peer.sh TARBALL PROGRAM
# Builds PROGRAM, a perf with BPF counters, from an archive of the Linux source.
set -eu

tarball=$1
mkdir -p "$(dirname "$2")"
program=$(realpath "$2")
scratch=$(mktemp -d "$program.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM

echo "Building perf from $(basename "$tarball"), which takes a few minutes"
tar -x -f "$tarball" -C "$scratch" --strip-components=1 --no-same-owner --wildcards \
    --no-wildcards-match-slash '*/tools' '*/scripts' '*/include' '*/kernel/bpf' '*/Makefile' \
    '*/arch/*/include' '*/arch/*/tools'
# Our own make's variables mean something else there.
env -i PATH="$PATH" make -C "$scratch/tools/perf" -j "$(nproc)" BUILD_BPF_SKEL=1 WERROR=0 \
    NO_LIBPYTHON=1 NO_LIBPERL=1 NO_JVMTI=1 NO_LIBLLVM=1 NO_RUST=1 NO_SHELLCHECK=1 perf \
    >"$program.log" 2>&1 || {
    tail -n 30 "$program.log"
    echo "build-peer: 'sudo tools/install-deps.sh peer' installs what the build needs" >&2
    exit 1
}
mv "$scratch/tools/perf/perf" "$program"
