#!/bin/sh
# Stages the incident of docs/waiting.md and prints each step's output. It also draws the picture.
#
#   sudo tools/incident/stage.sh CGTALLY PICTURE.svg
#
# It needs redis-server, redis-tools and two CPUs. All happens in cgroups below /demo, on CPU 1.
set -eu

cgtally=$(realpath "$1")
picture=$2
source=$(realpath "$(dirname "$0")/../..")
unified=$(findmnt -n -f -t cgroup2 -o TARGET)
cpu_v1=$(findmnt -n -f -t cgroup -O cpu -o TARGET || true)
shown=demo/redis,demo/build,demo/thumbnails

mkdir "$unified/demo"
work=$(mktemp -d)

clean_up() {
    echo 1 >"$unified/demo/cgroup.kill"
    while grep -q 'populated 1' "$unified/demo/cgroup.events"; do sleep 0.1; done
    for mount in "$unified" $cpu_v1; do
        find "$mount/demo" -depth -type d -delete
    done
    rm -rf "$work"
}
trap clean_up EXIT
trap exit INT TERM

# set_cpu CGROUP V2-FILE V2-VALUE V1-FILE V1-VALUE
set_cpu() {
    if [ -n "$cpu_v1" ]; then
        echo "$5" >"$cpu_v1/demo/$1/$4"
    else
        echo "$3" >"$unified/demo/$1/$2"
    fi
}

# within CGROUP CPU COMMAND...
within() (
    for mount in "$unified" $cpu_v1; do
        echo 0 >"$mount/demo/$1/cgroup.procs"
    done
    cpu=$2
    shift 2
    exec taskset -c "$cpu" "$@"
)

load_redis() {
    within client 0 redis-benchmark -s "$work/redis" -t get -c 4 -n "$1" --csv
}

latency() {
    load_redis 100000 | awk -F '"' -v when="$1" \
        'NR == 2 { print "# " when ": " $4 " requests/s, p99 " $14 " ms, max " $16 " ms\n" }'
}

show() {
    echo "\$ sudo cgtally $*"
    "$cgtally" "$@"
    echo
}

[ -n "$cpu_v1" ] || echo +cpu >"$unified/demo/cgroup.subtree_control"
for name in redis build thumbnails client; do
    mkdir -p "$unified/demo/$name" ${cpu_v1:+"$cpu_v1/demo/$name"}
done
# So that the machine's other work stays out of the story.
set_cpu . cpu.weight 10000 cpu.shares 262144
set_cpu build cpu.weight 400 cpu.shares 4096
set_cpu thumbnails cpu.max "5000 100000" cpu.cfs_quota_us 5000

within redis 1 redis-server --port 0 --unixsocket "$work/redis" --save '' --dir "$work" >/dev/null &
until [ -S "$work/redis" ]; do sleep 0.1; done
latency alone

within thumbnails 1 sh -c 'while :; do timeout 0.25 sha256sum /dev/zero; sleep 0.75; done' &
within build 1 env -i PATH=/usr/bin:/bin make -s -j2 -C "$source" BUILD="$work/build" >/dev/null &
sleep 5
latency "beside the build"
load_redis 100000000 >/dev/null &
sleep 1

show stat -G "$shown" -M cpus_used,tasks_waiting --metric-only --timeout 3s
show blame -G "$shown" --timeout 3s | tee "$work/blame"
show stat -G demo/build --by comm -e cpu-clock --limit 2 --timeout 3s
show stat -G demo/redis,demo/build -A -M cpus_used --metric-only --timeout 3s

echo 1 >"$unified/demo/client/cgroup.kill"
set_cpu build cpu.idle 1 cpu.idle 1
latency "with cpu.idle on the build"

LC_ALL=C awk -f "$source/tools/incident/picture.awk" "$work/blame" >"$picture"
