# Sample rules for Prometheus. Fit the thresholds to your traffic; docs/monitoring.md has the metrics.
# They take each cluster to be one job. Add a rule of your own for `up == 0`.
groups:
  - name: klamm
    rules:
      - alert: KlammNotReady
        expr: klamm_ready == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is not ready; its /readyz says what it waits for"
      - alert: KlammNoController
        expr: klamm_controller_known == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} knows of no active controller"
      - alert: KlammBrokerFenced
        expr: max without (instance) (klamm_brokers{state="fenced"}) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "A registered broker is down or cut off"
      - alert: KlammOfflinePartitions
        expr: max without (instance) (klamm_offline_partitions) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} partitions have no leader"
      - alert: KlammUnderMinIsr
        expr: klamm_under_min_isr_partitions > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} partitions led by {{ $labels.instance }} refuse acks=all"
      - alert: KlammUnderReplicated
        expr: klamm_under_replicated_partitions > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} partitions led by {{ $labels.instance }} lack a replica"
      - alert: KlammOfflineReplicas
        expr: klamm_offline_replicas > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Storage has failed {{ $value }} replicas on {{ $labels.instance }}"
      - alert: KlammLoopSaturated
        expr: rate(klamm_loop_busy_seconds_total[5m]) > 0.9
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Loop {{ $labels.loop }} of {{ $labels.instance }} has no time to spare"
      - alert: KlammSlowProduce
        expr: histogram_quantile(0.99, rate(klamm_request_seconds_bucket{api="Produce"}[5m])) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Produce requests are slow on {{ $labels.instance }}"
      - alert: KlammGroupFallingBehind
        expr: klamm_group_lag_records > 10000 and deriv(klamm_group_lag_records[10m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Group {{ $labels.group }} is falling behind in {{ $labels.topic }}"
      - alert: KlammShareGroupFallingBehind
        expr: klamm_share_group_lag_records > 10000 and deriv(klamm_share_group_lag_records[10m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Share group {{ $labels.group }} is falling behind in {{ $labels.topic }}"
      - alert: KlammTierBacklog
        expr: klamm_tier_backlog_bytes > 10e9
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is behind in copying to the tier"
      - alert: KlammPlacerFailing
        expr: increase(klamm_placer_failures_total[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "The placer on {{ $labels.instance }} has failed to place a topic"
      - alert: KlammConnectorFailed
        expr: klamm_connect_connector_state{state="FAILED"} == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Connector {{ $labels.connector }} has failed"
      - alert: KlammTaskFailed
        expr: klamm_connect_task_state{state="FAILED"} == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Task {{ $labels.task }} of {{ $labels.connector }} has failed"
