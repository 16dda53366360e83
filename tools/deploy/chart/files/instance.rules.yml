# Made by 'cgtally rules'. Each host has to export these events:
#   cgtally serve --hybrid-merge -e cpu-clock,instructions,cycles,context-switches,page-faults
groups:
  - name: cgtally_instance_5m
    rules:
      # cpus_used = (cpu\-clock if #target_cpu else task\-clock) / 1e9 / duration_time
      - record: instance:container_perf_events:increase5m
        labels: {metric: "cpus_used"}
        expr: |
          sum by (instance, event) (
            (increase(container_perf_events_total{event=~"cpu-clock", id="/"}[5m])
              or increase(container_perf_events_total{event=~"cpu-clock", id!="/"}[5m])
              unless on (job, instance) last_over_time(container_perf_events_total{id="/"}[5m])
              unless on (job, instance, id) last_over_time(cgtally_nested_cgroup[5m]))
          )
      - record: instance:container_perf_metric:window5m
        labels: {metric: "cpus_used"}
        expr: |
          ((sum by (instance) (instance:container_perf_events:increase5m{metric="cpus_used", event="cpu-clock"}) / 1000000000) / 300)

      # ipc = instructions / cycles
      - record: instance:container_perf_events:increase5m
        labels: {metric: "ipc"}
        expr: |
          sum by (instance, event) (
            (increase(container_perf_events_total{event=~"instructions|cycles", id="/"}[5m])
              or increase(container_perf_events_total{event=~"instructions|cycles", id!="/"}[5m])
              unless on (job, instance) last_over_time(container_perf_events_total{id="/"}[5m])
              unless on (job, instance, id) last_over_time(cgtally_nested_cgroup[5m]))
            and ignoring (event, cpu) count without (event) (sum without (cpu) (
              (increase(container_perf_events_total{event=~"instructions|cycles", id="/"}[5m])
              or increase(container_perf_events_total{event=~"instructions|cycles", id!="/"}[5m])
              unless on (job, instance) last_over_time(container_perf_events_total{id="/"}[5m])
              unless on (job, instance, id) last_over_time(cgtally_nested_cgroup[5m]))
            )) == 2
          )
      - record: instance:container_perf_metric:window5m
        labels: {metric: "ipc"}
        expr: |
          (sum by (instance) (instance:container_perf_events:increase5m{metric="ipc", event="instructions"}) / (sum by (instance) (instance:container_perf_events:increase5m{metric="ipc", event="cycles"}) != 0))

      # switch_rate = context\-switches / duration_time
      - record: instance:container_perf_events:increase5m
        labels: {metric: "switch_rate"}
        expr: |
          sum by (instance, event) (
            (increase(container_perf_events_total{event=~"context-switches", id="/"}[5m])
              or increase(container_perf_events_total{event=~"context-switches", id!="/"}[5m])
              unless on (job, instance) last_over_time(container_perf_events_total{id="/"}[5m])
              unless on (job, instance, id) last_over_time(cgtally_nested_cgroup[5m]))
          )
      - record: instance:container_perf_metric:window5m
        labels: {metric: "switch_rate"}
        expr: |
          (sum by (instance) (instance:container_perf_events:increase5m{metric="switch_rate", event="context-switches"}) / 300)

      # fault_rate = page\-faults / duration_time
      - record: instance:container_perf_events:increase5m
        labels: {metric: "fault_rate"}
        expr: |
          sum by (instance, event) (
            (increase(container_perf_events_total{event=~"page-faults", id="/"}[5m])
              or increase(container_perf_events_total{event=~"page-faults", id!="/"}[5m])
              unless on (job, instance) last_over_time(container_perf_events_total{id="/"}[5m])
              unless on (job, instance, id) last_over_time(cgtally_nested_cgroup[5m]))
          )
      - record: instance:container_perf_metric:window5m
        labels: {metric: "fault_rate"}
        expr: |
          (sum by (instance) (instance:container_perf_events:increase5m{metric="fault_rate", event="page-faults"}) / 300)
