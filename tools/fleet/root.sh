#!/bin/bash
# Usage: root.sh SUITE OUTPUT PACKAGE...
# Makes a minimal Debian root with these packages: an ext4 disk that boots with systemd if OUTPUT
# ends in .img, and else a tar file.
set -euo pipefail

suite=$1 output=$2
shift 2
keyring=/usr/share/keyrings/debian-archive-keyring.gpg
mkdir -p "${output%/*}"
stage=$(mktemp -d "$output.XXXXXX")
trap 'rm -rf --one-file-system "$stage"' EXIT

echo "  ROOT  $output"
packages=$*
# Where this machine's apt is set to follow a snapshot, whose lists have expired, so is the root's.
check_age=true
eval "$(apt-config shell check_age Acquire::Check-Valid-Until/b)"
unshare --mount --propagation private mmdebstrap --quiet --variant=apt --mode=root \
    ${packages:+"--include=${packages// /,}"} --dpkgopt=force-unsafe-io \
    --dpkgopt='path-exclude=/usr/share/locale/*' --dpkgopt='path-exclude=/usr/share/man/*' \
    --aptopt="Acquire::Check-Valid-Until \"$check_age\"" \
    "$suite" "$stage/root" "deb [signed-by=$keyring] $(tools/debian-suite.sh mirror) $suite main"

if [[ $output == *.img ]]; then
    echo guest >"$stage/root/etc/hostname"
    echo '127.0.0.1 localhost guest' >"$stage/root/etc/hosts"
    : >"$stage/root/etc/resolv.conf"
    # Emulated, each of these costs seconds at every boot. The runtimes load their own profiles.
    rm -f "$stage/root/etc/systemd/system"/*.wants/{*.timer,podman*,apparmor.service}
    # The kernel has no modules for a network.
    [[ ! -d $stage/root/etc/docker ]] ||
        echo '{"bridge": "none", "iptables": false}' >"$stage/root/etc/docker/daemon.json"
    mke2fs -q -t ext4 -d "$stage/root" "$stage/output" 6G >/dev/null
else
    tar -c -f "$stage/output" -C "$stage/root" .
fi
mv "$stage/output" "$output"
