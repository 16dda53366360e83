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

# Newer kernels compute some metrics, such as those of -T, when perf is built.
generate_metrics() (
    cd "$1"
    [ -f intel_metrics.py ] || return 0
    if ! command -v python3 >/dev/null; then
        echo "fetch-tables: without python3 the groups transaction, smi and lpm_* are left out" >&2
        return 0
    fi
    for model in arch/x86/*/ arch/arm64/arm/*/; do
        name=$(basename "$model")
        case $model in
        */cmn/) continue ;;
        arch/arm64/*) set -- arm64_metrics.py arm "$name" arch ;;
        arch/x86/amdzen*) set -- amd_metrics.py "$name" arch ;;
        *) set -- intel_metrics.py "$name" arch ;;
        esac
        # The generator reads every file of the model, so its own is moved there afterwards.
        # It sorts last, so that the vendor's definition of a name comes first.
        python3 "$@" >generated && mv generated "$model/zz-generated-metrics.json" || return 1
    done
)

tarball=$("$(dirname "$0")/linux-source.sh" "$@") || fail "the Linux source cannot be had"

mkdir -p "$(dirname "$folder")"
scratch=$(mktemp -d "$folder.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM

echo "Unpacking the tables from $(basename "$tarball")"
tar -x -f "$tarball" -C "$scratch" --strip-components=1 --no-same-owner --wildcards \
    --no-wildcards-match-slash '*/tools/perf/pmu-events' '*/COPYING' \
    '*/LICENSES/preferred/GPL-2.0' || fail "cannot unpack $tarball"
generate_metrics "$scratch/tools/perf/pmu-events" || fail "the metrics of $tarball cannot be generated"
"$program" tables import "$scratch" --tables "$folder"
