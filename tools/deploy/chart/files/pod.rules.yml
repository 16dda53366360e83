# Made by 'cgtally rules'. Each host has to export these events:
#   cgtally serve --hybrid-merge -e cpu-clock,instructions,cycles,context-switches,page-faults
groups:
  - name: cgtally_namespace_pod_5m
    rules:
      # cpus_used = (cpu\-clock if #target_cpu else task\-clock) / 1e9 / duration_time
      - record: namespace_pod:container_perf_events:increase5m
        labels: {metric: "cpus_used"}
        expr: |
          sum by (namespace, pod, event) (
            increase(container_perf_events_total{event=~"cpu-clock", namespace!="", pod!=""}[5m])
          )
      - record: namespace_pod:container_perf_metric:window5m
        labels: {metric: "cpus_used"}
        expr: |
          ((sum by (namespace, pod) (namespace_pod:container_perf_events:increase5m{metric="cpus_used", event="cpu-clock"}) / 1000000000) / 300)

      # ipc = instructions / cycles
      - record: namespace_pod:container_perf_events:increase5m
        labels: {metric: "ipc"}
        expr: |
          sum by (namespace, pod, event) (
            increase(container_perf_events_total{event=~"instructions|cycles", namespace!="", pod!=""}[5m])
            and ignoring (event, cpu) count without (event) (sum without (cpu) (
              increase(container_perf_events_total{event=~"instructions|cycles", namespace!="", pod!=""}[5m])
            )) == 2
          )
      - record: namespace_pod:container_perf_metric:window5m
        labels: {metric: "ipc"}
        expr: |
          (sum by (namespace, pod) (namespace_pod:container_perf_events:increase5m{metric="ipc", event="instructions"}) / (sum by (namespace, pod) (namespace_pod:container_perf_events:increase5m{metric="ipc", event="cycles"}) != 0))

      # switch_rate = context\-switches / duration_time
      - record: namespace_pod:container_perf_events:increase5m
        labels: {metric: "switch_rate"}
        expr: |
          sum by (namespace, pod, event) (
            increase(container_perf_events_total{event=~"context-switches", namespace!="", pod!=""}[5m])
          )
      - record: namespace_pod:container_perf_metric:window5m
        labels: {metric: "switch_rate"}
        expr: |
          (sum by (namespace, pod) (namespace_pod:container_perf_events:increase5m{metric="switch_rate", event="context-switches"}) / 300)

      # fault_rate = page\-faults / duration_time
      - record: namespace_pod:container_perf_events:increase5m
        labels: {metric: "fault_rate"}
        expr: |
          sum by (namespace, pod, event) (
            increase(container_perf_events_total{event=~"page-faults", namespace!="", pod!=""}[5m])
          )
      - record: namespace_pod:container_perf_metric:window5m
        labels: {metric: "fault_rate"}
        expr: |
          (sum by (namespace, pod) (namespace_pod:container_perf_events:increase5m{metric="fault_rate", event="page-faults"}) / 300)
