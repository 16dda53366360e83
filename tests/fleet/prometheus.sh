#!/bin/bash
# Usage: prometheus.sh BUILD
# Prometheus 3 scrapes two exporters over TLS, with the target labels that the Operator gives a
# PodMonitor's pods. Every rule of the chart and every query of the dashboard is then held against
# the work that was done. It runs in a network namespace of its own, so any port is free.
[[ ${FLEET_UNSHARED:-} ]] || FLEET_UNSHARED=1 exec unshare --net "$0" "$@"
# shellcheck source=tests/fleet/common.sh
. tests/fleet/common.sh

build=$(realpath "$1")
work=$(mktemp -d)
top=cgtally-prometheus-$$
cgroups=$(findmnt -n -f -t cgroup2 -o TARGET)/$top
servers=()
clean_up() {
    { kill -9 "${servers[@]}" && wait; } 2>/dev/null || true
    find "$cgroups" -depth -type d -delete
    rm -rf "$work"
}
trap clean_up EXIT
ip link set lo up

window=300 # of the rules, and for the dashboard
declare -A folder

rendered() {
    helm template cgtally tools/deploy/chart --set podMonitor.enabled=true,rules.enabled=true |
        yq -c "select(.kind == \"$1\") | .spec"
}

# add_container NODE NAME PARENT ANNOTATIONS
add_container() {
    local id task
    id=$(sha256sum <<<"$2" | cut -c 1-64)
    task=$work/$1/run/containerd/io.containerd.runtime.v2.task/k8s.io/$id
    folder[$2]=$cgroups/$1/$3/cri-containerd-$id.scope
    mkdir -p "$task" "${folder[$2]}"
    jq -n "{annotations: $4}" >"$task/config.json"
}

# add_pod NODE NAME NUMBER
add_pod() {
    add_container "$1" "$2" "kubepods/pod$(printf %032d "$3")" "({\"container-name\": \"app\",
        \"image-name\": \"$2:1\", \"sandbox-name\": \"$2\", \"sandbox-namespace\": \"shop\"} |
        with_entries(.key |= \"io.kubernetes.cri.\" + .))"
}

# start_exporter NODE PORT OPTION...: with the DaemonSet's options, but for those that are paths.
start_exporter() {
    local arguments
    mapfile -t arguments < <(rendered DaemonSet |
        jq -r '.template.spec.containers[0].args[] | select(contains("=") | not)')
    mkdir "$cgroups/exporter-$1"
    {
        echo 0 >"$cgroups/exporter-$1/cgroup.procs"
        exec "$build/cgtally" "${arguments[@]}" --listen "127.0.0.1:$2" --socket '' \
            --host-root "$work/$1" -G "$top/$1" --web.config.file "$work/web.yml" "${@:3}"
    } &
    servers+=($!)
    await 60 curl -sf --cacert "$work/tls.crt" "https://127.0.0.1:$2/healthz"
}

# The first four relabelings are those that the Operator puts before a PodMonitor's own.
write_scrape_config() {
    rendered PodMonitor | jq --arg work "$work" '.podMetricsEndpoints[0] as $endpoint | {
        global: {scrape_interval: "200ms", evaluation_interval: "1s"},
        rule_files: [$work + "/*.rules.yml"],
        scrape_configs: [{
            job_name: "podMonitor/monitoring/cgtally/0", honor_labels: $endpoint.honorLabels,
            scheme: "https", tls_config: {ca_file: ($work + "/tls.crt")},
            static_configs: [["a", 9745], ["b", 9746] | {targets: ["127.0.0.1:\(.[1])"], labels: {
                __meta_kubernetes_namespace: "monitoring", __meta_kubernetes_pod_node_name: .[0],
                __meta_kubernetes_pod_name: "cgtally-\(.[0])",
                __meta_kubernetes_pod_container_name: "cgtally"}}],
            relabel_configs: ([
                {source_labels: ["__meta_kubernetes_namespace"], target_label: "namespace"},
                {source_labels: ["__meta_kubernetes_pod_container_name"], target_label: "container"},
                {source_labels: ["__meta_kubernetes_pod_name"], target_label: "pod"},
                {target_label: "job", replacement: "monitoring/cgtally"}] +
                ($endpoint.relabelings |
                    map(with_entries(.key |= gsub("(?<c>[A-Z])"; "_" + (.c | ascii_downcase))))))}]}'
}

query() {
    curl -sf 127.0.0.1:9090/api/v1/query --data-urlencode "query=$1" |
        jq -r '[.data.result[].value[1]] | join(" ")'
}

gives() {
    [[ $(query "$2") == "$1" ]]
}

per_second() {
    awk "BEGIN { print ($1) / $window }"
}

# panel TITLE BY [TARGET]
panel() {
    echo "$1" >>"$work/panels"
    jq -r --arg title "$1" --arg by "$2" --argjson target "${3:-0}" --arg window "${window}s" \
        '.panels[] | select(.title == $title) | .targets[$target].expr | gsub("\\$by"; $by) |
        gsub("\\$instance"; ".+") | gsub("\\$__rate_interval"; $window)' \
        tools/deploy/grafana-dashboard.json
}

# panel_value TITLE LABEL VALUE
panel_value() {
    query "($(panel "$1" "$2")) and on ($2) label_replace(vector(1), '$2', '$3', '', '')"
}

# rule LEVEL METRIC MATCHERS
rule() {
    echo "$1:container_perf_metric:window5m $2" >>"$work/rules"
    query "$1:container_perf_metric:window5m{metric='$2',$3}"
}

step "$(prometheus --version | head -n 1)"
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=cgtally \
    -addext subjectAltName=IP:127.0.0.1 -keyout "$work/tls.key" -out "$work/tls.crt" 2>/dev/null
echo 'tls_server_config: {cert_file: tls.crt, key_file: tls.key}' >"$work/web.yml"
add_pod a web 1
add_pod a db 2
add_container a stray system.slice '{"nerdctl/name": "stray"}'
add_pod b cache 3
start_exporter a 9745
# So that IPC has a known value, even with no PMU.
start_exporter b 9746 -e software/config=2,name=instructions/,software/config=3,name=cycles/

rendered PrometheusRule >"$work/chart.rules.yml"
"$build/cgtally" rules -M fault_rate --by pod-label:team -o "$work/team.rules.yml"
"$build/cgtally" rules -M ipc -o "$work/fleet.rules.yml" 2>/dev/null
# What kube-state-metrics would export.
jq -n '{groups: [{name: "pods", rules: [["web", "front"], ["db", "back"] | {expr: "1",
    record: "kube_pod_labels", labels: {namespace: "shop", pod: .[0], label_team: .[1]}}]}]}' \
    >"$work/pods.rules.yml"
write_scrape_config >"$work/prometheus.yml"
promtool check config "$work/prometheus.yml" tools/deploy/prometheus.yml >/dev/null
prometheus --config.file "$work/prometheus.yml" --web.listen-address 127.0.0.1:9090 \
    --storage.tsdb.path "$work/data" &>"$work/prometheus.log" &
servers+=($!)
await 120 gives 2 'count(count_over_time(cgtally_info[1m]) > 5)'

step "known work"
declare -A faults=([web]=40000 [db]=10000 [stray]=20000 [cache]=30000) switches cpu
for name in "${!faults[@]}"; do
    # The kernel's own count of its switches, which a busy machine adds to.
    switches[$name]=$(/usr/bin/time -f '%w + %c' "$build/tests/programs/workload" \
        join "${folder[$name]}" faults "${faults[$name]}" sleeps 2000 spin-user 500 2>&1 >/dev/null)
    cpu[$name]="$(cpu_stat_ns "${folder[$name]}") / 1e9"
done
# increase() reaches up to a scrape beyond each end, which is little of a long time.
sleep 20

step "labels"
expect "pods" 3 "$(query 'count(count by (namespace, pod) (container_perf_events_total{pod!=""}))')"
expect "series under the exporter's own pod" "" "$(query '{namespace="monitoring"}')"

step "rules"
near() {
    expect_near "$1" 5 "$(per_second "$2")" "$3"
}
ipc=$(awk "BEGIN { print ${faults[cache]} / (${switches[cache]}) }")
on_a() {
    local -n values=$1
    echo "${values[web]} + ${values[db]} + ${values[stray]}"
}
for pair in cpus_used:cpu switch_rate:switches fault_rate:faults; do
    metric=${pair%:*} known="${pair#*:}[web]"
    near "$metric of a pod" "${!known}" "$(rule namespace_pod "$metric" 'pod="web"')"
    near "$metric of a node" "$(on_a "${pair#*:}")" "$(rule instance "$metric" 'instance="a"')"
done
expect_near "ipc of a pod" 5 "$ipc" "$(rule namespace_pod ipc 'pod="cache"')"
expect_near "ipc of a node" 5 "$ipc" "$(rule instance ipc 'instance="b"')"
expect "rules that were not checked" "" "$(jq -r '.groups[].rules[] |
    select(.record // "" | endswith("metric:window5m")) | .record + " " + .labels.metric' \
    "$work/chart.rules.yml" | grep -vxFf "$work/rules")"
# tests/unit/alerts_test.c gives the alerts series that make them fire.
expect "rules or alerts that fail" "" "$(curl -sf 127.0.0.1:9090/api/v1/rules |
    jq -r '.data.groups[].rules[] | select(.health != "ok") | .name')"
[[ $(query 'container_perf_events_total{instance="a",event="cycles"}') ]] ||
    expect_near "ipc of the fleet" 5 "$ipc" "$(rule fleet ipc '')"
near "a pod label, by the join" "${faults[db]}" "$(rule label_team fault_rate 'label_team="back"')"

step "the dashboard"
near "CPUs by pod" "${cpu[db]}" "$(panel_value 'CPUs used' pod db)"
near "CPUs by namespace" "${cpu[web]} + ${cpu[db]}" "$(panel_value 'CPUs used' namespace shop)"
near "switches by image" "${switches[web]}" "$(panel_value 'Context switches per second' image web:1)"
near "faults by name" "${faults[stray]}" "$(panel_value 'Page faults per second' name stray)"
expect_near IPC 5 "$ipc" "$(panel_value 'Instructions per cycle' pod cache)"
expect "the share counted" 1 "$(panel_value 'Least share of the time counted' event page-faults)"
for target in 0 1 2; do
    expect "losses" 0 "$(query "$(panel 'Losses per second' '' $target)")"
done
expect "series" "$(query 'count({__name__=~"container_perf_.*"})')" \
    "$(query "$(panel 'Series and folded cgroups' '' 0)")"
expect "folded cgroups" 0 "$(query "$(panel 'Series and folded cgroups' '' 1)")"
# The exporter's CPU time is in cpu.stat, with that of ended threads; the hook's is its own estimate.
cost=$(panel_value 'CPUs that counting takes' instance a)
hook=$(query 'increase(cgtally_overhead_seconds_total{instance="a"}[5m])')
before=$(query 'min_over_time(cgtally_cpu_seconds_total{instance="a"}[5m])')
used="$(cpu_stat_ns "$cgroups/exporter-a") / 1e9"
expect_near "the cost" 15 "$(per_second "$hook + $used - $before")" "$cost"

step "the dashboard's waiting"
# web and db each spin for 2 s on one CPU. Sets `waited` and `waits` to the kernel's account of web.
contend() {
    local name pids=()
    for name in web db; do
        "$build/tests/programs/workload" join "${folder[$name]}" pin 0 spin-user 2000 \
            say spun pause 60000 >"$work/$name.out" &
        pids+=($!)
    done
    await 60 grep spun "$work/web.out"
    await 60 grep spun "$work/db.out"
    read -r _ waited waits <"/proc/${pids[0]}/schedstat"
    kill "${pids[@]}"
    sleep 20
}
by_cause() {
    query "sum($(panel 'Tasks waiting for a CPU, by cause' pod) and on (pod) kube_pod_labels{pod='web'})"
}
by_db() {
    query "($(panel 'Who made them wait' pod)) and on (pod, culprit_name)
        label_replace(kube_pod_labels{pod='web'}, 'culprit_name', 'shop/db/app', '', '')"
}
# rate() knows nothing of what a series had when it appeared, so the first round only makes them.
contend
before=("$(by_cause)" "$(by_db)")
contend
near "web's waiting" "$waited / 1e9" "$(awk "BEGIN { print $(by_cause) - ${before[0]} }")"
expect_near "db's part of it" 10 "$(per_second 2)" "$(awk "BEGIN { print $(by_db) - ${before[1]} }")"
# The buckets are four times as wide as each other.
expect_true "the 99th percentile is in the mean turn's bucket, or one of the next two" awk "BEGIN {
    ratio = $(panel_value 'Wait for a CPU, 99th percentile' pod web) / ($waited / 1e9 / $waits)
    exit !(ratio > 1 / 4 && ratio < 64) }"
expect "throttling without a quota" 0 "$(panel_value 'Tasks held back by their CPU limit' pod web)"
expect "panels that were not checked" "" "$(jq -r '.panels[].title' \
    tools/deploy/grafana-dashboard.json | grep -vxFf "$work/panels")"
((failures == 0))
