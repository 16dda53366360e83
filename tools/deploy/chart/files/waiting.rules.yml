---
# Alerts on waiting for a CPU. Each fires when a cgroup's tasks have waited, for one cause, at least
# a twentieth of the time and more than a quarter as long as they ran. The root, slices and the
# folders of pods are left out, since they would repeat the alerts of what they hold.
groups:
  - name: cgtally-waiting
    rules:
      - alert: CgroupStarvedByNeighbour
        expr: |
          rate(container_perf_wait_seconds_total{
            cause="neighbours", id!~"/|.*[.]slice|/kubepods(/burstable|/besteffort)?(/pod[^/]+)?"
          }[5m]) > 0.05
          unless on (instance, id)
          rate(container_perf_wait_seconds_total{cause="neighbours"}[5m]) <= on (instance, id)
          sum by (instance, id) (rate(container_perf_events_total{event="cpu-clock"}[5m])) / 4e9
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ or $labels.name $labels.id }} on {{ $labels.instance }} waits
            {{ $value | humanizeDuration }} of each second for CPUs that its neighbours hold
          culprit: >-
            {{ with printf
            "topk(1, rate(container_perf_wait_culprit_seconds_total{instance=%q, id=%q}[5m]))"
            $labels.instance $labels.id | query }}{{ with first .
            }}{{ or .Labels.culprit_name .Labels.culprit }}{{ end }}{{ end }}
      - alert: CgroupThrottledByOwnLimit
        expr: |
          rate(container_perf_wait_seconds_total{
            cause="throttled", id!~"/|.*[.]slice|/kubepods(/burstable|/besteffort)?(/pod[^/]+)?"
          }[5m]) > 0.05
          unless on (instance, id)
          rate(container_perf_wait_seconds_total{cause="throttled"}[5m]) <= on (instance, id)
          sum by (instance, id) (rate(container_perf_events_total{event="cpu-clock"}[5m])) / 4e9
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ or $labels.name $labels.id }} on {{ $labels.instance }} waits
            {{ $value | humanizeDuration }} of each second because its CPU limit is used up
