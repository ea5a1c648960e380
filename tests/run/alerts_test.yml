# For `promtool test rules`. Process 0 is healthy throughout, and process 1 is not.
rule_files: [../../docs/prometheus/alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'gpuguard_hang{instance="a"}', values: 0+0x10 1+0x10}
      - {series: 'gpuguard_step_seconds_sum{instance="a",process="0"}', values: 0+60x90}
      - {series: 'gpuguard_step_seconds_sum{instance="a",process="1"}', values: 0+60x90}
      - {series: 'gpuguard_gpu_idle_seconds_total{instance="a",process="0"}', values: 0+6x90}
      - {series: 'gpuguard_gpu_idle_seconds_total{instance="a",process="1"}', values: 0+45x90}
      - {series: 'gpuguard_idle_seconds_total{instance="a",cause="input-wait",line="train.py:9"}', values: 0+42x90}
      - {series: 'gpuguard_idle_seconds_total{instance="a",cause="gc-pause",line="train.py:4"}', values: 0+9x90}
      - {series: 'gpuguard_step_seconds{process="0",quantile="0.5"}', values: 0.1+0x90}
      - {series: 'gpuguard_step_seconds{process="1",quantile="0.5"}', values: 0.1+0x59 0.2+0x30}
      - {series: 'gpuguard_memory_bytes{process="0",device="0",kind="device"}', values: 70+0x90}
      - {series: 'gpuguard_memory_bytes{process="1",device="1",kind="device"}', values: 10+1x60}
      - {series: 'gpuguard_device_capacity_bytes{process="0",device="0"}', values: 80+0x90}
      - {series: 'gpuguard_device_capacity_bytes{process="1",device="1"}', values: 80+0x90}
    alert_rule_test:
      - {eval_time: 9m, alertname: GpuJobHangs}
      - eval_time: 12m
        alertname: GpuJobHangs
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: The job at a makes no progress; its standard error has the stacks.}
      - eval_time: 20m
        alertname: GpuMostlyIdle
        exp_alerts:
          - exp_labels: {instance: a, process: "1", severity: warning}
            exp_annotations: {summary: Process 1 leaves its GPU idle for 75% of a step.}
      - eval_time: 20m
        alertname: GpuIdleAtOneLine
        exp_alerts:
          - exp_labels: {instance: a, cause: input-wait, line: "train.py:9", severity: warning}
            exp_annotations: {summary: "input-wait at train.py:9 takes 35% of a step."}
      - {eval_time: 59m, alertname: GpuStepSlowedDown}
      - eval_time: 75m
        alertname: GpuStepSlowedDown
        exp_alerts:
          - exp_labels: {process: "1", quantile: "0.5", severity: warning}
            exp_annotations: {summary: A step of process 1 takes a quarter longer than it did half an hour ago.}
      - eval_time: 40m
        alertname: GpuMemoryRunsOut
        exp_alerts:
          - exp_labels: {process: "1", device: "1", severity: warning}
            exp_annotations: {summary: "At this rate, process 1 fills device 1 within an hour."}
