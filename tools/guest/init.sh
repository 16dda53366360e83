#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process: mounts the cgroup layout that the kernel's command line names, runs
# /command, prints its status and powers off.
set -e

if [ "${1:-}" != moved ]; then
    # A container runtime cannot pivot away from the initramfs itself, but can from a mount of it.
    /bin/busybox --install -s /bin
    mkdir /moved
    mount --bind / /moved
    cd /moved
    mount --move . /
    exec chroot . /init moved
fi

mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mkdir /dev/shm /dev/pts
mount -t devpts devpts /dev/pts
for folder in /dev/shm /tmp /run /var; do
    mount -t tmpfs tmpfs $folder
done
mkdir /var/tmp
mount -t tracefs tracefs /sys/kernel/tracing
ip link set lo up
printf 'root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n' >/etc/passwd

cgroups=/sys/fs/cgroup

mount_v1() {
    mount -t tmpfs tmpfs $cgroups
    for controllers in cpu,cpuacct pids perf_event; do
        mkdir $cgroups/$controllers
        mount -t cgroup -o $controllers cgroup $cgroups/$controllers
    done
}

case ${layout:?} in
bare | wide)
    mount -t cgroup2 cgroup2 $cgroups
    ;;
controllers | pmu)
    mount -t cgroup2 -o nsdelegate cgroup2 $cgroups
    # Not cpuset: before Linux 6.2, joining one unpins a workload from its CPU.
    echo +cpu +io +memory +pids >$cgroups/cgroup.subtree_control
    ;;
hybrid)
    mount_v1
    mkdir $cgroups/unified
    mount -t cgroup2 cgroup2 $cgroups/unified
    ;;
v1)
    mount_v1
    ;;
*)
    echo "no such layout: $layout"
    exit 1
    ;;
esac

export PATH=/build:/bin:/usr/bin HOME=/root CGTALLY_BUILD=/build CGTALLY_SOURCE=/source
# Nothing in a guest is left to chance, so a test that cannot run there has failed.
export CI=true CGTALLY_GUEST="$layout"
echo "Linux $(uname -rm), CPUs $(cat /sys/devices/system/cpu/online), cgroup layout: $layout"
status=0
sh -e /command || status=$?
echo "guest status: $status"
reboot -f
