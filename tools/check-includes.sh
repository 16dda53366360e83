#!/bin/sh
# Usage: check-includes.sh ARCHIVE
# Checks the rules of docs/architecture.md that a compiler cannot.
set -eu
archive=$(realpath "$1")
cd "$(dirname "$0")/../user"

# A folder may include only itself and those after it.
layers="cli serve api rules usage output record view probe count plan model cgroup metric event tables machine base include"
status=0

complain() {
    rule=$1
    shift
    if found=$(grep -rnP --include='*.[ch]' "$@"); then
        printf '%s:\n%s\n' "$rule" "$found" >&2
        status=1
    fi
}

for folder in */; do
    case " $layers " in
    *" ${folder%/} "*) ;;
    *) echo "user/$folder has no place among the layers" >&2 && status=1 ;;
    esac
done

above='\.\.'
for layer in $layers; do
    complain "$layer/ includes from above" "#include \"($above)/" "$layer"
    above="$above|$layer"
done
complain "only count/ may know libbpf" --exclude-dir=count '#include <bpf/' .
complain "only cli/ may print or exit" --exclude-dir=cli \
    '(^|[^_[:alnum:].>/])((printf|puts|perror|exit|_exit|abort)\(|std(out|err)\b)' .
if objdump --syms "$archive" | grep -E ' O \.(data|bss|data\.rel|data\.rel\.local)\s' >&2; then
    echo "these variables are global and mutable" >&2
    status=1
fi
exit $status
