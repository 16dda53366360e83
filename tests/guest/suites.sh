# shellcheck shell=dash
# What runs in each guest. Every kernel and layout gets the live tests of counting, on both sources.
# What does not depend on the layout runs once on each of Debian 12's two usual kernels. The oldest,
# the newest and the real-time kernel get only the tests of counting through BPF; the newest also
# those of waiting.

failed=0
/build/tests/live-tests --list >/tmp/live.list
/build/tests/guest-tests --list >/tmp/guest.list

# run PROGRAM 'SUITE|SUITE' [FLAGS FOR CGTALLY]
run() {
    echo "--- $2 ${3:-}"
    # Criterion takes a filter that matches nothing for a success.
    for suite in $(echo "$2" | tr '|' ' '); do
        grep -q "^$suite:" "/tmp/$1.list" || { echo "there is no suite $suite" && failed=1; }
    done
    CGTALLY_TEST_FLAGS=${3:-} "/build/tests/$1-tests" --jobs 1 --filter "@($2)/*" || failed=1
}

case $CGTALLY_GUEST in
wide | pmu) ;;
*) run live 'counting|counting_bpf' '--source bpf' ;;
esac
case $(uname -r) in
5.* | 7.* | *-rt-*) depth=counting ;;
*) depth=$CGTALLY_GUEST ;;
esac
case $(uname -m)-$depth in
*-counting)
    case $(uname -r) in
    7.*) run live waiting ;;
    esac
    ;;
aarch64-*)
    run guest shared_pmu
    run guest 'hardware|estimates' '--source bpf'
    ;;
*-pmu)
    run guest 'estimates|scarcity|server_pmu'
    ;;
*-controllers)
    run live counting '--source read'
    run live counting '--hook perf-event'
    run live 'collector|collector_perf_event_hook'
    run guest 'layout|cgroup2|hotplug|fallback|privilege|wall_clock|leftovers|podman'
    run guest hotplug '--source read'
    run guest 'files|files_cgroup2'
    run live task_identity
    run live 'waiting|waiting_perf_event_hook'
    ;;
*-wide)
    run guest quiet
    ;;
*-bare)
    run guest 'layout|cgroup2'
    run guest quiet
    ;;
*-hybrid)
    run guest 'layout|hybrid|files'
    ;;
*-v1)
    run live counting '--source read'
    run guest 'layout|v1|files'
    ;;
esac

if dmesg | grep -A20 -E 'WARNING: CPU|BUG:'; then
    failed=1
fi
exit $failed
