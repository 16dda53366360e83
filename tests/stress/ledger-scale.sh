#!/bin/bash
# Usage: ledger-scale.sh PROGRAM
# Ten million lines of 20 hosts stream through `cgtally ledger` to the right sum, in an address
# space that 20 bytes for each line would overflow.
set -euo pipefail

lines=10000000
generate() {
    awk -v lines=$lines 'BEGIN {
        format = "{\"version\":1,\"type\":\"end\",\"host\":\"node-%d\",\"run\":\"r%d\",\"seq\":%d," \
            "\"cgroup_id\":%d,\"cgroup\":\"/jobs/%d\",\"within\":\"/jobs\",\"kind\":\"container\"," \
            "\"image\":\"image-%d\",\"start\":\"2024-05-01T00:00:00Z\"," \
            "\"end\":\"2024-05-01T00:00:01Z\",\"totals\":{\"calls\":3}}\n"
        for (i = 0; i < lines; i++)
            printf format, i % 20, i % 20, int(i / 20) + 1, i, i, i % 50
    }'
}

sum=$(generate | prlimit --as=$((100 << 20)) "$1" ledger -x, --by image - 2>/dev/null |
    awk -F, '{ sum += $1 } END { printf "%d", sum }')
echo "ledger: $lines lines add up to $sum within 100 MB"
[[ $sum == $((3 * lines)) ]]
