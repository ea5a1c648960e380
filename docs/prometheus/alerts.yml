# Example alerts on `gpuguard run --metrics`. Name this file under `rule_files` in prometheus.yml.
groups:
  - name: gpuguard
    rules:
      - alert: GpuJobHangs
        expr: gpuguard_hang == 1
        labels: {severity: critical}
        annotations:
          summary: "The job at {{ $labels.instance }} makes no progress; its standard error has the stacks."

      - alert: GpuMostlyIdle
        expr: rate(gpuguard_gpu_idle_seconds_total[5m]) / rate(gpuguard_step_seconds_sum[5m]) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Process {{ $labels.process }} leaves its GPU idle for {{ $value | humanizePercentage }} of a step."

      - alert: GpuIdleAtOneLine
        expr: >
          rate(gpuguard_idle_seconds_total{line!~"other|"}[5m])
          / on (job, instance) group_left sum by (job, instance) (rate(gpuguard_step_seconds_sum[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cause }} at {{ $labels.line }} takes {{ $value | humanizePercentage }} of a step."

      - alert: GpuStepSlowedDown
        expr: >
          gpuguard_step_seconds{quantile="0.5"}
          > 1.25 * avg_over_time(gpuguard_step_seconds{quantile="0.5"}[30m] offset 30m)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A step of process {{ $labels.process }} takes a quarter longer than it did half an hour ago."

      - alert: GpuMemoryRunsOut
        expr: >
          predict_linear(gpuguard_memory_bytes{kind="device"}[15m], 3600)
          > ignoring (kind) gpuguard_device_capacity_bytes
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "At this rate, process {{ $labels.process }} fills device {{ $labels.device }} within an hour."
