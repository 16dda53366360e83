#!/bin/bash
# In a guest with systemd and Docker: the packages through an upgrade from the last release, a
# second upgrade, a crash and a reboot. What the ledger has of each container is held against the
# kernel's cpu.stat.
# shellcheck source=tests/fleet/common.sh
. /mnt/common.sh
trap 'end_guest journalctl --no-pager -n 60 -o cat -u cgtally' EXIT

logs=/var/log/cgtally
truth=/root/cpu-stat
burn='while :; do :; done'

start() {
    docker run -d --network none --name "$1" "${@:2}" >"$1.id"
}

start_busy() {
    start "$1" "${@:2}" box sh -c "$light_work"
}

# Frozen, so that cpu.stat is final.
finish() {
    local cgroup
    cgroup=/sys/fs/cgroup/system.slice/docker-$(<"$1.id").scope
    echo 1 >"$cgroup/cgroup.freeze"
    await 30 grep -x 'frozen 1' "$cgroup/cgroup.events"
    cpu_stat_ns "$cgroup" >"$truth/$1"
    echo 1 >"$cgroup/cgroup.kill"
    await 60 test ! -e "$cgroup"
}

main_pid() {
    systemctl show -P MainPID cgtally
}

has_other_pid() {
    systemctl -q is-active cgtally && [[ $(main_pid) != "$1" ]]
}

on_page() {
    curl -sf 127.0.0.1:9745/metrics | grep "^container_perf_events_total.*$1"
}

ledger() {
    zcat -f $logs/ledger.jsonl*
}

upgrade() {
    local before
    before=$(main_pid)
    dpkg -i /mnt/new/*.deb >/dev/null
    expect_true "the service runs again" has_other_pid "$before"
}

test_release_and_upgrades() {
    step "the last release, with a ledger"
    dpkg -i /mnt/release/*.deb >/dev/null
    echo "OPTIONS=--containers --ledger $logs/ledger.jsonl" >/etc/default/cgtally
    systemctl -q enable --now cgtally
    await 120 curl -sf 127.0.0.1:9745/healthz
    start_busy from-release

    step "an upgrade, which keeps the user's options"
    upgrade
    expect_true "it was ready when systemd said so" curl -sf 127.0.0.1:9745/healthz
    expect_true "the container is named" on_page 'name="from-release"'
    expect "only containers are served" "" "$(on_page 'id="/"')"
    expect_true "the hook is pinned" grep -x 'cgtally_pinned 1' <(curl -sf 127.0.0.1:9745/metrics)

    step "an upgrade with pins, to the shipped configuration and one label"
    start_busy upgraded --label team=shop
    rm /etc/default/cgtally
    jq '. + {"container-labels": "team"}' /etc/cgtally/serve.json >serve.json
    cat serve.json >/etc/cgtally/serve.json
    upgrade
    expect_true "the label is served" on_page 'name="upgraded".*container_label_team="shop"'
    expect "--by unit, from the daemon" upgraded "$(cgtally stat --source daemon --by unit \
        -e cpu-clock -j --timeout 2000 2>&1 | jq -rR 'fromjson? | .group | select(. == "upgraded")')"
    finish upgraded
}

test_crash() {
    local before
    step "kill -9, and a container that comes and goes while the service is down"
    mkdir -p /run/systemd/system/cgtally.service.d
    printf '[Service]\nRestartSec=1h\n' >/run/systemd/system/cgtally.service.d/slow.conf
    systemctl daemon-reload
    start_busy crashed
    sleep 5
    kill -9 "$(main_pid)"
    start_busy unseen
    sleep 5
    finish unseen
    rm -r /run/systemd/system/cgtally.service.d
    systemctl daemon-reload
    systemctl restart cgtally

    step "kill -9 again, which systemd mends"
    before=$(main_pid)
    kill -9 "$before"
    await 120 has_other_pid "$before"
    finish crashed
}

test_ctr() {
    step "ctr run"
    ctr run -d --rootfs /root/box by-ctr /bin/sleep 1000
    await 30 on_page 'id="/default/by-ctr",name="by-ctr"'
    echo "ok: ctr's task is named"
    ctr task rm -f by-ctr 2>/dev/null
}

test_rootless_podman() {
    step "rootless podman"
    useradd -m user
    loginctl enable-linger user
    await 120 test -S "/run/user/$(id -u user)/bus"
    cp -a /root/box /home/user/box
    chown -R user: /home/user/box
    systemd-run -q --wait --user -M user@ -p KillMode=none podman --storage-driver vfs run -d \
        --name rootless --network none --rootfs /home/user/box /bin/sleep 1000 2>/dev/null
    await 30 on_page 'name="rootless"'
    echo "ok: a rootless container is named"
    loginctl disable-linger user
    systemctl kill -s KILL "user@$(id -u user).service"
}

test_unusual_docker() {
    step "Docker with cgroupfs, userns-remap, another parent, and a root on its command line"
    echo 'DOCKER_OPTS=--data-root=/srv/docker' >/etc/default/docker
    sed -i 's/}/, "userns-remap": "user", "exec-opts": ["native.cgroupdriver=cgroupfs"]}/' \
        /etc/docker/daemon.json
    systemctl restart docker
    docker import box.tar box >/dev/null
    start job --cgroup-parent /actions_job box sleep 1000
    await 30 on_page 'id="/actions_job/.*name="job",image="box"'
    echo "ok: it is named"
}

test_bad_ledger() {
    step "a ledger on a read-only path"
    echo 'OPTIONS=--ledger /srv/ledger.jsonl' >/etc/default/cgtally
    if systemctl restart cgtally 2>/dev/null; then fail "the restart succeeded"; fi
    await 30 sh -c "journalctl -u cgtally | grep 'may write.* $logs'"
    echo "ok: the failure names $logs"
    rm /etc/default/cgtally
    systemctl reset-failed cgtally
    systemctl restart cgtally
}

test_rotation() {
    step "log rotation"
    logrotate -f /etc/logrotate.d/cgtally
    await 30 test -e $logs/ledger.jsonl
    expect "files" 2 "$(find $logs/ -type f | wc -l)"
}

first_boot() {
    mkdir -p $truth box/bin
    cp /bin/busybox box/bin
    chroot box /bin/busybox --install -s /bin
    tar -c -f box.tar -C box .
    docker import box.tar box >/dev/null
    test_release_and_upgrades
    part test_crash
    part test_rotation
    finish from-release

    step "a reboot, with a container that does most of its work when it is told to stop"
    start last --stop-timeout 60 -v $truth:/truth box sh -c "trap \"timeout 8 sh -c '$burn';
        awk '/^usage_usec/ { print \\\$2 * 1000 }' OFMT=%.0f /sys/fs/cgroup/cpu.stat >/truth/last
        exit\" TERM; sleep 1000 & wait"
    sleep 3
    echo $failures >failures
    trap - EXIT
    systemctl reboot
}

second_boot() {
    local name
    failures=$(<failures)
    step "the ledger against cpu.stat"
    expect_true "the service has started" systemctl -q is-active cgtally
    for name in from-release upgraded crashed unseen last; do
        expect_near "CPU time of $name" 5 "$(<"$truth/$name")" "$(ledger | jq -s \
            --arg id "$(<"$name.id")" 'map(select(.id == $id) | .totals["cpu-clock"] // 0) | add')"
    done
    # Only the lines since the second upgrade have the label.
    ledger >all.jsonl
    expect_near "cgtally ledger --by label:team" 0.1 \
        "$(jq -s 'map(select(.labels.team).totals["cpu-clock"] // 0) | add / 1e6' all.jsonl)" \
        "$(cgtally ledger all.jsonl --by label:team -j |
            jq 'select(.group == "shop" and .event == "cpu-clock") | .value')"

    part test_ctr
    part test_rootless_podman
    part test_bad_ledger
    part test_unusual_docker

    step "purging"
    dpkg --purge cgtally >/dev/null
    expect "what is left" "" "$(find /sys/fs/bpf /etc /var/lib/ -name 'cgtally*' -not -path '*/dpkg/*' \
        -not -path '*/deb-systemd-helper*' -not -path '/var/lib/systemd/*')"
    expect_true "the ledger stays" test -s /var/log/private/cgtally/ledger.jsonl
}

if [[ -e failures ]]; then second_boot; else first_boot; fi
