# For `promtool test rules`. Every rule fires for the sick instance, and none for the well one.
rule_files: [../../config/alerts/klamm.yml]
tests:
  - interval: 1m
    input_series:
      - series: 'klamm_ready{job="sick",instance="a"}'
        values: 0x40
      - series: 'klamm_ready{job="well",instance="a"}'
        values: 1x40
      - series: 'klamm_controller_known{job="sick",instance="a"}'
        values: 0x40
      - series: 'klamm_controller_known{job="well",instance="a"}'
        values: 1x40
      - series: 'klamm_brokers{state="fenced",job="sick",instance="a"}'
        values: 1x40
      - series: 'klamm_brokers{state="fenced",job="well",instance="a"}'
        values: 0x40
      - series: 'klamm_offline_partitions{job="sick",instance="a"}'
        values: 1x40
      - series: 'klamm_offline_partitions{job="well",instance="a"}'
        values: 0x40
      - series: 'klamm_under_min_isr_partitions{job="sick",instance="a"}'
        values: 1x40
      - series: 'klamm_under_min_isr_partitions{job="well",instance="a"}'
        values: 0x40
      - series: 'klamm_under_replicated_partitions{job="sick",instance="a"}'
        values: 1x40
      - series: 'klamm_under_replicated_partitions{job="well",instance="a"}'
        values: 0x35 1x5
      - series: 'klamm_offline_replicas{job="sick",instance="a"}'
        values: 1x40
      - series: 'klamm_offline_replicas{job="well",instance="a"}'
        values: 0x40
      - series: 'klamm_loop_busy_seconds_total{loop="0",job="sick",instance="a"}'
        values: 0+58x40
      - series: 'klamm_loop_busy_seconds_total{loop="0",job="well",instance="a"}'
        values: 0+30x40
      - series: 'klamm_request_seconds_bucket{api="Produce",le="0.5",job="sick",instance="a"}'
        values: 0+50x40
      - series: 'klamm_request_seconds_bucket{api="Produce",le="0.5",job="well",instance="a"}'
        values: 0+100x40
      - series: 'klamm_request_seconds_bucket{api="Produce",le="1",job="sick",instance="a"}'
        values: 0+100x40
      - series: 'klamm_request_seconds_bucket{api="Produce",le="1",job="well",instance="a"}'
        values: 0+100x40
      - series: 'klamm_request_seconds_bucket{api="Produce",le="+Inf",job="sick",instance="a"}'
        values: 0+100x40
      - series: 'klamm_request_seconds_bucket{api="Produce",le="+Inf",job="well",instance="a"}'
        values: 0+100x40
      - series: 'klamm_group_lag_records{group="g",topic="t",job="sick",instance="a"}'
        values: 20000+100x40
      - series: 'klamm_group_lag_records{group="g",topic="t",job="well",instance="a"}'
        values: 90000-100x40
      - series: 'klamm_share_group_lag_records{group="s",topic="t",job="sick",instance="a"}'
        values: 20000+100x40
      - series: 'klamm_share_group_lag_records{group="s",topic="t",job="well",instance="a"}'
        values: 90000-100x40
      - series: 'klamm_tier_backlog_bytes{job="sick",instance="a"}'
        values: 20000000000x40
      - series: 'klamm_tier_backlog_bytes{job="well",instance="a"}'
        values: 1000x40
      - series: 'klamm_placer_failures_total{job="sick",instance="a"}'
        values: 0+1x40
      - series: 'klamm_placer_failures_total{job="well",instance="a"}'
        values: 3x40
      - series: 'klamm_connect_connector_state{state="FAILED",job="sick"}'
        values: 1x40
      - series: 'klamm_connect_connector_state{state="RUNNING",job="well"}'
        values: 1x40
      - series: 'klamm_connect_task_state{state="FAILED",job="sick"}'
        values: 1x40
      - series: 'klamm_connect_task_state{state="RUNNING",job="well"}'
        values: 1x40
    promql_expr_test:
      - expr: count by (alertname, job) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - { labels: '{alertname="KlammNotReady",job="sick"}', value: 1 }
          - { labels: '{alertname="KlammNoController",job="sick"}', value: 1 }
          - { labels: '{alertname="KlammBrokerFenced",job="sick"}', value: 1 }
          - { labels: '{alertname="KlammOfflinePartitions",job="sick"}', value: 1 }
          - { labels: '{alertname="KlammUnderMinIsr",job="sick"}', value: 1 }
          - { labels: '{alertname="KlammUnderReplicated",job="sick"}', value: 1 }
          - { labels: '{alertname="KlammOfflineReplicas",job="sick"}', value: 1 }
          - { labels: '{alertname="KlammLoopSaturated",job="sick"}', value: 1 }
          - { labels: '{alertname="KlammSlowProduce",job="sick"}', value: 1 }
          - { labels: '{alertname="KlammGroupFallingBehind",job="sick"}', value: 1 }
          - { labels: '{alertname="KlammShareGroupFallingBehind",job="sick"}', value: 1 }
          - { labels: '{alertname="KlammTierBacklog",job="sick"}', value: 1 }
          - { labels: '{alertname="KlammPlacerFailing",job="sick"}', value: 1 }
          - { labels: '{alertname="KlammConnectorFailed",job="sick"}', value: 1 }
          - { labels: '{alertname="KlammTaskFailed",job="sick"}', value: 1 }
