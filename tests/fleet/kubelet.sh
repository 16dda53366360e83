#!/bin/bash
# In a guest with containerd: the chart's pod, from the built image, as a static pod of a real
# kubelet. It has to count and name other pods, and lose nothing while it is replaced.
# shellcheck source=tests/fleet/common.sh
. /mnt/common.sh

diagnose() {
    journalctl --no-pager -n 30 -u kubelet -u cgtally | cut -c 1-400
    tail -n 30 /var/log/pods/*cgtally*/*/*.log
}
trap 'end_guest diagnose' EXIT

pods=/etc/kubernetes/manifests
node=192.0.2.1

page() {
    curl -sf "$node:9745/metrics"
}

on_page() {
    page | grep "^container_perf_events_total.*$1"
}

# add_pod NAME COMMAND
add_pod() {
    jq -n --arg name "$1" --arg command "$2" '{apiVersion: "v1", kind: "Pod",
        metadata: {name: $name, namespace: "shop", annotations: {team: "sales"}},
        spec: {hostNetwork: true, terminationGracePeriodSeconds: 1, containers: [{name: "app",
            image: "busybox:latest", imagePullPolicy: "Never",
            command: ["/bin/busybox", "sh", "-c", $command]}]}}' >pod.json
    mv pod.json "$pods/$1.json"
}

exporter_pid() {
    # A process may end between the listing and the reading.
    { grep -slx cgtally /proc/[0-9]*/comm || true; } | cut -d / -f 3 | grep .
}

is_gone() {
    ! "$@"
}

start_node() {
    ip address add $node/32 dev lo
    # A kubelet without one never makes a mount read-only with all that is below it.
    PATH=$PATH:/mnt start_apiserver /root
    step "containerd and the kubelet"
    mkdir -p $pods
    cat >/etc/containerd/config.toml <<END
version = 3
[plugins.'io.containerd.cri.v1.images'.pinned_images]
sandbox = 'docker.io/library/busybox:latest'
[plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.runc]
runtime_type = 'io.containerd.runc.v2'
container_annotations = ['team']
pod_annotations = ['team']
options = {SystemdCgroup = true}
END
    systemctl restart containerd
    for image in busybox cgtally; do
        ctr -n k8s.io images import --local /mnt/$image.tar >/dev/null
    done
    jq -n '{apiVersion: "kubelet.config.k8s.io/v1beta1", kind: "KubeletConfiguration",
        cgroupDriver: "systemd", staticPodPath: "/etc/kubernetes/manifests", enableServer: false,
        fileCheckFrequency: "2s", makeIPTablesUtilChains: false, runtimeRequestTimeout: "10m",
        authentication: {webhook: {enabled: false}}, authorization: {mode: "AlwaysAllow"}}' \
        >kubelet.json
    systemd-run -q --unit kubelet /mnt/kubelet --config /root/kubelet.json --node-ip $node \
        --kubeconfig /root/kubeconfig
}

# The container's count and its cpu.stat, while it is frozen. The exporter began before it.
compare_with_cpu_stat() {
    local series cgroup
    series='container="app",pod="web-guest",namespace="shop".*event="cpu-clock"'
    cgroup=/sys/fs/cgroup$(on_page "$series" | sed 's/^[^"]*"\([^"]*\)".*/\1/')
    echo 1 >"$cgroup/cgroup.freeze"
    await 30 grep -x 'frozen 1' "$cgroup/cgroup.events"
    expect_near "$1" 5 "$(cpu_stat_ns "$cgroup")" "$(on_page "$series" | awk '{ print $NF }')"
    echo 0 >"$cgroup/cgroup.freeze"
}

start_node
add_pod early '/bin/busybox sleep 100000'
await 300 sh -c 'ls /var/log/containers/early-*'

step "the chart's pod, where perf_event_paranoid is $(</proc/sys/kernel/perf_event_paranoid)"
cp /mnt/pod.json $pods/cgtally.json
await 300 page
expect_true "it counts with BPF" grep '^cgtally_info.*source="bpf"' <(page)
expect_true "the hook is pinned" grep -x 'cgtally_pinned 1' <(page)
expect_true "it sees the whole host" grep -x 'cgtally_partial_tree 0' <(page)
expect_true "a pod that was there is named" on_page 'name="shop/early-guest/app"'
add_pod web "$light_work"
await 300 on_page 'name="shop/web-guest/app",image="[^"]*busybox:latest"'
expect_true "a sandbox is named" on_page 'container="POD",pod="web-guest"'
expect_true "an annotation is served" on_page 'shop/web-guest/app.*container_label_team="sales"'
sleep 10
compare_with_cpu_stat "CPU time"

step "what the pod can reach"
inside=/proc/$(exporter_pid)
expect_true "other containers' roots are in sight" grep '/host/.*/rootfs ' "$inside/mountinfo"
expect "writable mounts below /host" "" \
    "$(awk '$5 ~ /^\/host/ && $6 !~ /^ro/ { print $5 }' "$inside/mountinfo")"
expect "sockets and logs" "" "$(find "$inside/root/host" -xdev -type s -o -type f -name '*.log')"
expect_true "AppArmor confines it" grep enforce "$inside/attr/current"
expect_true "the image has the vendor tables" grep tma_retiring \
    <(nsenter -t "${inside##*/}" -m -p cgtally list metrics --cpuid GenuineIntel-6-8F-8)
expect_true "stat gets counts from the daemon in the pod" grep 'shop/web-guest,' \
    <(nsenter -t "${inside##*/}" -m -p cgtally stat --source daemon --by pod -e cpu-clock -x, \
        --timeout 2000 2>&1)
early=$(on_page 'name="shop/early-guest/app"' | grep -oE '[0-9a-f]{64}' | sort -u)
rm $pods/early.json
await 300 is_gone grep "$early" "$inside/mountinfo"
echo "ok: it does not keep a finished container's root mounted"

step "a rolling update, to a pod with no runtime's folder and no CAP_SYS_ADMIN"
rm $pods/cgtally.json
await 120 is_gone exporter_pid
sleep 15
echo 2 >/proc/sys/kernel/perf_event_paranoid
cp /mnt/least-pod.json $pods/cgtally.json
await 300 page
expect_true "it counts with BPF" grep '^cgtally_info.*source="bpf"' <(page)
compare_with_cpu_stat "CPU time across the update"
add_pod late '/bin/busybox sleep 100000'
await 300 on_page 'name="shop/late-guest/app"'
echo "ok: the logs' names are enough to name a container"

step "the unit and the portable program, under $(systemctl --version | head -n 1)"
systemctl stop kubelet
install /mnt/cgtally /usr/bin
install -D -m 644 /mnt/service.json /etc/cgtally/serve.json
cp /mnt/cgtally.service /etc/systemd/system
kill -9 "$(exporter_pid)"
rm -rf /sys/fs/bpf/cgtally /var/lib/cgtally
systemctl start cgtally
expect_true "it is ready" grep 'name="shop/late-guest/app"' <(curl -sf 127.0.0.1:9745/metrics)
expect_true "the hook is pinned" grep -x 'cgtally_pinned 1' <(curl -sf 127.0.0.1:9745/metrics)
