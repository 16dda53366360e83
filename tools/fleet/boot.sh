#!/bin/bash
# Usage: boot.sh DISK KERNEL_FOLDER TEST FILE...
# Boots a disk from root.sh with systemd and no network, and runs the script TEST at each boot, with
# the FILEs beside it in /mnt. The disk is not changed. The guest's last line gives the status.
set -euo pipefail

disk=$1 kernel=$2 test=$3
shift 3
work=$(mktemp -d "$disk.XXXXXX")
trap 'rm -rf "$work"' EXIT

mkdir -p "$work/mnt" "$work/etc/systemd/system"
cp -L "$test" "$work/mnt/test.sh"
cp -RL "$@" "${test%/*}/common.sh" "$work/mnt"
cp tools/fleet/guest-*.service "$work/etc/systemd/system"
xz -dc "$kernel/overlay.ko.xz" >"$work/mnt/overlay.ko"
# All on one disk, since the kernel numbers several in any order.
cp --sparse=always "$disk" "$work/disk"
(cd "$work" && find mnt etc -mindepth 1 -type d -printf 'mkdir /%p\n' \
    -o -printf 'rm /%p\nwrite %p /%p\n' | grep -v '^mkdir /etc' | debugfs -w -f - disk &>debugfs.log)

# One CPU is emulated fastest. Emulation stretches every time limit.
timeout --foreground "${GUEST_TIME_LIMIT:-2400}" qemu-system-x86_64 -machine q35 -cpu max -smp 1 \
    -accel tcg -m 2560 -nodefaults -no-user-config -nic none -display none \
    -serial stdio -device nvme,serial=root,drive=root \
    -drive "file=$work/disk,format=raw,if=none,id=root,cache=unsafe" \
    -kernel "$kernel/vmlinuz" -append "root=/dev/nvme0n1 rw rootwait console=ttyS0 loglevel=3 \
        mitigations=off tsc=reliable no_timer_check nowatchdog nokaslr systemd.show_status=0 \
        systemd.mask=serial-getty@ttyS0.service systemd.mask=getty@tty1.service \
        systemd.firstboot=0 systemd.default_timeout_start_sec=300 systemd.wants=guest-test.service" \
    </dev/null | sed -u 's/\r$//' | tee "$work/console"

status=$(sed -n 's/^.*guest status: //p' "$work/console")
exit "${status:-1}"
