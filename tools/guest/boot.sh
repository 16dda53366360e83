#!/bin/bash
# Boots a guest without a network, runs a shell command in it and ends with that command's status:
#
#   boot.sh FOLDER ARCHITECTURE-KERNEL-LAYOUT COMMAND
#
# FOLDER holds what mk/guest.mk fetched and packed.
set -euo pipefail

folder=$1 command=$3
IFS=- read -r architecture kernel layout <<<"$2"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

case $architecture-$layout in
amd64-pmu)
    # Two sockets. Time goes by instructions, so that the host's load does not show in it.
    machine=(qemu-system-x86_64 -machine q35 -cpu max -smp "4,sockets=2" -icount "shift=2,sleep=off")
    options="console=ttyS0 mitigations=off tsc=reliable no_timer_check cryptomgr.notests"
    cp "$folder/module-$architecture-$kernel/standin_pmu.ko" "$work"
    ;;
amd64-wide)
    # It takes about five minutes, mostly to boot.
    machine=(qemu-system-x86_64 -machine q35 -cpu max -smp 64 -icount "shift=0,sleep=off")
    options="console=ttyS0 mitigations=off tsc=reliable no_timer_check cryptomgr.notests"
    ;;
amd64-*)
    # Two of the CPUs stay offline, so that more are possible than online, as on many servers.
    # They take turns in one thread. With a thread each, one may still run its translation of the
    # passing breakpoint by which the kernel patches its code, and the guest dies of that int3.
    machine=(qemu-system-x86_64 -machine q35 -cpu max -smp 6 -accel "tcg,thread=single")
    options="console=ttyS0 maxcpus=4 mitigations=off tsc=reliable no_timer_check"
    # A disk that keeps nothing, for the counts of I/O.
    machine+=(-blockdev "null-co,node-name=disk,read-zeroes=on" -device "nvme,drive=disk,serial=0")
    ;;
arm64-*)
    # One instruction is one nanosecond, whatever the host is doing, and the PMU counts each. It
    # does so exactly only with one CPU.
    machine=(qemu-system-aarch64 -machine virt -cpu neoverse-n1 -icount "shift=0,sleep=off")
    options="console=ttyAMA0 mitigations=off cryptomgr.notests"
    ;;
esac

printf '%s\n' "$command" >"$work/command"
cp "$folder/cache/kernel-$architecture-$kernel"/overlay.ko* "$work"
(cd "$work" && printf '%s\n' command ./*.ko* | cpio --quiet -o -H newc -R 0:0) |
    cat "$folder/$architecture.cpio" - >"$work/initramfs"

timeout --foreground "${GUEST_TIME_LIMIT:-1800}" "${machine[@]}" -m 1536 \
    -nodefaults -no-user-config -nic none -display none -serial stdio -no-reboot \
    -kernel "$folder/cache/kernel-$architecture-$kernel/vmlinuz" -initrd "$work/initramfs" \
    -append "$options loglevel=3 oops=panic panic=-1 nowatchdog nokaslr layout=$layout" \
    </dev/null | sed -u 's/\r$//' | tee "$work/console"

status=$(sed -n 's/^guest status: //p' "$work/console")
exit "${status:-1}"
