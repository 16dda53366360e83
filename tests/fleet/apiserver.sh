#!/bin/bash
# Usage: apiserver.sh PROGRAM
# A real kube-apiserver on loopback takes the plain DaemonSet, and the chart through an install, an
# upgrade and an uninstall. It runs in a network namespace of its own, so any port is free.
[[ ${FLEET_UNSHARED:-} ]] || FLEET_UNSHARED=1 exec unshare --net "$0" "$@"
# shellcheck source=tests/fleet/common.sh
. tests/fleet/common.sh

work=$(mktemp -d)
servers=()
trap '{ kill -9 "${servers[@]}"; wait; } 2>/dev/null; rm -rf "$work"' EXIT
export HOME=$work KUBECONFIG=$work/kubeconfig
ip link set lo up

# planned PROGRAM OPTION...: the events and metrics that it would count
planned() {
    "$1" explain -j "${@:2}" 2>/dev/null | jq -r '.event // empty, .metrics[]?' | sort -u
}

step "the example of extraArgs adds to the defaults"
example=$(grep -o '\["-M".*\]' tools/deploy/chart/values.yaml)
mapfile -t counted < <(helm template counts tools/deploy/chart --set-json "extraArgs=$example" |
    yq -r '.spec.template.spec.containers[0].args[] | select(test("^(--event|--metrics|-M|[^-])"))')
planned "$1" "${counted[@]:1}" >"$work/planned"
expect_true "its own event" grep -x major-faults "$work/planned"
expect "what is lost" "" "$({
    planned "$1"
    grep -ohP 'event="\K[^"]+' tools/deploy/chart/files/*.rules.yml
} | grep -vxFf "$work/planned" | xargs)"

step "an empty recursiveReadOnly, for Kubernetes before 1.30"
expect "mounts with the field" 0 "$(helm template counts tools/deploy/chart --set recursiveReadOnly= |
    yq '[.spec.template.spec.containers[0].volumeMounts[] | select(has("recursiveReadOnly"))] | length')"

start_apiserver "$work"

step "the plain DaemonSet, over that of the last release"
kubectl apply --validate=strict -f - <<<"$(git show "${RELEASE_COMMIT:?}:tools/deploy/daemonset.yaml")"
kubectl apply --validate=strict --warnings-as-errors -f tools/deploy/daemonset.yaml

step "the chart, with each value that changes a built-in kind"
helm lint --strict --quiet tools/deploy/chart
changed=(--set "dashboard.enabled=true,sysAdmin=false,ledger=true,webConfigSecret=web"
    --set "stateDir=,pinDir=,seLinuxType=,priorityClassName=system-node-critical,port=9000"
    --set-json 'containerLabels=["team","app.*"],extraArgs=["--window",30],podAnnotations={"a":"b"}'
    --set-json 'imagePullSecrets=[{"name":"pull"}]' --set recursiveReadOnly=Enabled)
helm template counts tools/deploy/chart "${changed[@]}" |
    kubectl create --dry-run=server --validate=strict -f -
helm install counts tools/deploy/chart >/dev/null
helm upgrade counts tools/deploy/chart "${changed[@]}" >/dev/null
expect "the last arguments" '["--window","30"]' "$(kubectl get daemonset counts-cgtally -o json |
    jq -c '.spec.template.spec.containers[0].args[-2:]')"
expect "the dashboard" "$(jq -c . tools/deploy/grafana-dashboard.json | cksum)" \
    "$(kubectl get configmap counts-cgtally-dashboard -o json | jq -c '.data[] | fromjson' | cksum)"
helm uninstall counts >/dev/null
((failures == 0))
