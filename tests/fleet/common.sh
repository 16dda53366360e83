# shellcheck shell=bash
# What the suites of mk/fleet.mk share, on this machine and in a guest.
set -euo pipefail
failures=0
# For a container. A CPU quota would do too, but it makes an emulated runtime take minutes to start.
# shellcheck disable=SC2016,SC2034 # for another shell, and other scripts
light_work='while :; do i=0; while [ $((i += 1)) -lt 200 ]; do :; done; /bin/busybox sleep 1; done'

step() {
    echo "== [$SECONDS s] $*"
}

fail() {
    echo "FAILED: $*"
    failures=$((failures + 1))
}

# expect WHAT EXPECTED ACTUAL
expect() {
    if [[ $2 == "$3" ]]; then echo "ok: $1: $3"; else fail "$1: '$3', not '$2'"; fi
}

# expect_near WHAT PERCENT EXPECTED ACTUAL
expect_near() {
    if awk -v share="$2" -v a="$3" -v b="$4" 'BEGIN {
        exit !(a > 0 && b ~ /^[0-9]/ && (a - b) ^ 2 <= (a * share / 100) ^ 2) }'; then
        echo "ok: $1: $4 for $3"
    else
        fail "$1: '$4' is not within $2% of '$3'"
    fi
}

# expect_true WHAT COMMAND...
expect_true() {
    if "${@:2}" >/dev/null; then echo "ok: $1"; else fail "$1"; fi
}

# await SECONDS COMMAND...: the suite ends if the command does not come to succeed.
await() {
    local end=$((SECONDS + $1))
    until "${@:2}" &>/dev/null; do
        if ((SECONDS > end)); then
            echo "FAILED: waited $1 s for: ${*:2}"
            exit 1
        fi
        sleep 1
    done
}

# part FUNCTION: if it ends early, the suite fails but goes on. As a job, it keeps `set -e`.
part() {
    local before=$failures
    {
        "$1"
        ((failures == before))
    } &
    wait $! || fail "$1"
}

# start_apiserver FOLDER: on loopback, with its etcd. Writes FOLDER/kubeconfig, and adds to `servers`.
start_apiserver() {
    local token url=https://127.0.0.1:6443
    step "etcd and kube-apiserver"
    token=$(openssl rand -hex 16)
    echo "$token,admin,admin,system:masters" >"$1/tokens"
    openssl genrsa -out "$1/key" 2>/dev/null
    etcd --data-dir "$1/etcd" &>"$1/etcd.log" &
    servers+=($!)
    kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address 127.0.0.1 \
        --advertise-address 192.0.2.1 --cert-dir "$1" --token-auth-file "$1/tokens" \
        --service-account-key-file "$1/key" --service-account-signing-key-file "$1/key" \
        --service-account-issuer test --service-cluster-ip-range 10.0.0.0/24 --allow-privileged \
        &>"$1/apiserver.log" &
    servers+=($!)
    jq -n --arg url $url --arg authority "$1/apiserver.crt" --arg token "$token" '{
        apiVersion: "v1", kind: "Config", "current-context": "test",
        clusters: [{name: "test", cluster: {server: $url, "certificate-authority": $authority}}],
        users: [{name: "test", user: {token: $token}}],
        contexts: [{name: "test", context: {cluster: "test", user: "test"}}]}' >"$1/kubeconfig"
    chmod 600 "$1/kubeconfig"
    await 300 curl -sf --cacert "$1/apiserver.crt" -H "Authorization: Bearer $token" $url/readyz
}

# cpu_stat_ns CGROUP_FOLDER
cpu_stat_ns() {
    awk '$1 == "usage_usec" { print $2 "000" }' "$1/cpu.stat"
}

# For `trap 'end_guest DIAGNOSIS...' EXIT`: the command runs if anything has failed.
end_guest() {
    local status=$?
    ((failures == 0)) || status=1
    ((status == 0)) || "$@" || true
    echo "guest status: $status"
    systemctl poweroff --force --force
}
