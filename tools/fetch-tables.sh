#!/bin/sh
# Usage: fetch-tables.sh PROGRAM FOLDER CACHE [RELEASE]
# Imports the vendor tables of the Linux source that linux-source.sh finds into FOLDER.
set -eu

program=$1
folder=$2
shift 2

fail() {
    echo "fetch-tables: $1" >&2
    echo "  with a Linux source tree at hand, run: $program tables import DIR --tables $folder" >&2
    exit 1
}

tarball=$("$(dirname "$0")/linux-source.sh" "$@") || fail "the Linux source cannot be had"

mkdir -p "$(dirname "$folder")"
scratch=$(mktemp -d "$folder.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM

echo "Unpacking the tables from $(basename "$tarball")"
tar -x -f "$tarball" -C "$scratch" --strip-components=1 --no-same-owner --wildcards \
    --no-wildcards-match-slash '*/tools/perf/pmu-events/arch' '*/COPYING' \
    '*/LICENSES/preferred/GPL-2.0' || fail "cannot unpack $tarball"
"$program" tables import "$scratch" --tables "$folder"
