# promtool test rules monitoring/rules_test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: An attack fires for five minutes past its end; low-priority scans never do
    interval: 1m
    input_series:
      - series: 'cloudidsd_open_incidents{job="cloudidsd", instance="web1", priority="high"}'
        values: 0 0 1 1 0x20
      - series: 'cloudidsd_open_incidents{job="cloudidsd", instance="web1", priority="low"}'
        values: 9x24
    promql_expr_test:
      - expr: count(ALERTS{alertname="CloudidsdUnderAttack", alertstate="firing"}) or vector(0)
        eval_time: 1m
        exp_samples: [{value: 0}]
      - expr: count(ALERTS{alertname="CloudidsdUnderAttack", alertstate="firing"}) or vector(0)
        eval_time: 2m
        exp_samples: [{value: 1}]
      - expr: count(ALERTS{alertname="CloudidsdUnderAttack", alertstate="firing"}) or vector(0)
        eval_time: 7m
        exp_samples: [{value: 1}]
      - expr: count(ALERTS{alertname="CloudidsdUnderAttack", alertstate="firing"}) or vector(0)
        eval_time: 10m
        exp_samples: [{value: 0}]

  - name: An attack that the operator ends stops firing at once, and the next one fires
    interval: 1m
    input_series:
      - series: 'cloudidsd_open_incidents{job="cloudidsd", instance="web1", priority="high"}'
        values: 0 0 1 0 0 1 1
      - series: 'cloudidsd_incidents_total{job="cloudidsd", instance="web1", kind="syn_flood", priority="high"}'
        values: 0 0 1 1 1 2 2
      - series: 'cloudidsd_dismissals_total{job="cloudidsd", instance="web1", priority="high"}'
        values: 0 0 0 1 1 1 1
    promql_expr_test:
      - expr: count(ALERTS{alertname="CloudidsdUnderAttack", alertstate="firing"}) or vector(0)
        eval_time: 3m
        exp_samples: [{value: 0}]
      - expr: count(ALERTS{alertname="CloudidsdUnderAttack", alertstate="firing"}) or vector(0)
        eval_time: 5m
        exp_samples: [{value: 1}]

  - name: An attack that no scrape saw open still fires
    interval: 1m
    input_series:
      - series: 'cloudidsd_open_incidents{job="cloudidsd", instance="web1", priority="high"}'
        values: 0x20
      - series: 'cloudidsd_incidents_total{job="cloudidsd", instance="web1", kind="syn_flood", priority="high"}'
        values: 0 0 1x18
      - series: 'cloudidsd_incidents_total{job="cloudidsd", instance="web1", kind="port_scan", priority="low"}'
        values: 0+5x20
    promql_expr_test:
      - expr: count(ALERTS{alertname="CloudidsdUnderAttack", alertstate="firing"}) or vector(0)
        eval_time: 1m
        exp_samples: [{value: 0}]
      - expr: count(ALERTS{alertname="CloudidsdUnderAttack", alertstate="firing"}) or vector(0)
        eval_time: 2m
        exp_samples: [{value: 1}]
      - expr: count(ALERTS{alertname="CloudidsdUnderAttack", alertstate="firing"}) or vector(0)
        eval_time: 10m
        exp_samples: [{value: 0}]

  - name: A break-in that escalates and ends between two scrapes fires
    interval: 1m
    input_series:
      - series: 'cloudidsd_escalations_total{job="cloudidsd", instance="web1", kind="password_guessing", priority="high"}'
        values: 0 0 0 1x18
      - series: 'cloudidsd_escalations_total{job="cloudidsd", instance="web1", kind="password_guessing", priority="medium"}'
        values: 0+1x20
    promql_expr_test:
      - expr: count(ALERTS{alertname="CloudidsdUnderAttack", alertstate="firing"}) or vector(0)
        eval_time: 2m
        exp_samples: [{value: 0}]
      - expr: count(ALERTS{alertname="CloudidsdUnderAttack", alertstate="firing"}) or vector(0)
        eval_time: 3m
        exp_samples: [{value: 1}]
      - expr: count(ALERTS{alertname="CloudidsdUnderAttack", alertstate="firing"}) or vector(0)
        eval_time: 10m
        exp_samples: [{value: 0}]

  - name: An attack that was over before the first scrape fires
    interval: 1m
    input_series:
      - series: 'cloudidsd_incidents_total{job="cloudidsd", instance="web1", kind="syn_flood", priority="high"}'
        values: _ 1x20
      - series: 'cloudidsd_escalations_total{job="cloudidsd", instance="web1", kind="syn_flood", priority="high"}'
        values: _ 0x20
      - series: 'process_start_time_seconds{job="cloudidsd", instance="web1"}'
        values: _ 10x20
    promql_expr_test:
      - expr: count(ALERTS{alertname="CloudidsdUnderAttack", alertstate="firing"}) or vector(0)
        eval_time: 1m
        exp_samples: [{value: 1}]
      - expr: count(ALERTS{alertname="CloudidsdUnderAttack", alertstate="firing"}) or vector(0)
        eval_time: 10m
        exp_samples: [{value: 0}]

  - name: A story fires once, again when it gets worse, and not for a step that is no worse
    interval: 1m
    input_series:
      - series: 'cloudidsd_open_incidents{job="cloudidsd", instance="web1", priority="high"}'
        values: 0 1 2 3 0x10 1x5
      - series: 'cloudidsd_paging{job="cloudidsd", instance="web1"}'
        values: 0x20
      - series: 'cloudidsd_paging{job="cloudidsd", instance="web1", incident_id="1f"}'
        values: _ 1x7 stale
      - series: 'cloudidsd_paging{job="cloudidsd", instance="web1", incident_id="2e"}'
        values: _ _ _ 1x5 stale
    promql_expr_test:
      - expr: count(ALERTS{alertname="CloudidsdUnderAttack", alertstate="firing"}) or vector(0)
        eval_time: 2m
        exp_samples: [{value: 1}]
      - expr: count(ALERTS{alertname="CloudidsdUnderAttack", alertstate="firing"}) or vector(0)
        eval_time: 3m
        exp_samples: [{value: 2}]
      - expr: count(ALERTS{alertname="CloudidsdUnderAttack", alertstate="firing"}) or vector(0)
        eval_time: 17m
        exp_samples: [{value: 0}]

  - name: A list that stays out of date fires; one failed download does not
    interval: 1m
    input_series:
      - series: 'cloudidsd_list_up{job="cloudidsd", instance="web1", list="feed"}'
        values: 0x60 1x10 0x200
    promql_expr_test:
      - expr: count(ALERTS{alertname="CloudidsdListStale", alertstate="firing"}) or vector(0)
        eval_time: 200m
        exp_samples: [{value: 0}]
      - expr: count(ALERTS{alertname="CloudidsdListStale", alertstate="firing"}) or vector(0)
        eval_time: 260m
        exp_samples: [{value: 1}]

  - name: A sensor that is down fires; a restart does not
    interval: 1m
    input_series:
      - series: 'up{job="cloudidsd", instance="web1"}'
        values: 1 0 1 1 0 0 0 0
    promql_expr_test:
      - expr: count(ALERTS{alertname="CloudidsdSensorDown", alertstate="firing"}) or vector(0)
        eval_time: 2m
        exp_samples: [{value: 0}]
      - expr: count(ALERTS{alertname="CloudidsdSensorDown", alertstate="firing"}) or vector(0)
        eval_time: 5m
        exp_samples: [{value: 0}]
      - expr: count(ALERTS{alertname="CloudidsdSensorDown", alertstate="firing"}) or vector(0)
        eval_time: 6m
        exp_samples: [{value: 1}]
    alert_rule_test:
      - alertname: CloudidsdSensorDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: cloudidsd, instance: web1}
            exp_annotations:
              summary: The sensor on web1 does not answer
              description: Nothing may be watching this host. See `systemctl status cloudidsd`.

  - name: A job without targets
    interval: 1m
    input_series:
      - series: 'up{job="cloudidsd", instance="web1"}'
        values: 1 1 stale
    promql_expr_test:
      - expr: count(ALERTS{alertname="CloudidsdNoSensors", alertstate="firing"}) or vector(0)
        eval_time: 1m
        exp_samples: [{value: 0}]
      - expr: count(ALERTS{alertname="CloudidsdNoSensors", alertstate="firing"}) or vector(0)
        eval_time: 8m
        exp_samples: [{value: 1}]

  - name: An unhealthy sensor
    interval: 1m
    input_series:
      - series: 'cloudidsd_healthy{job="cloudidsd", instance="web1"}'
        values: 1 0 1 0 0 0
    promql_expr_test:
      - expr: count(ALERTS{alertname="CloudidsdUnhealthy", alertstate="firing"}) or vector(0)
        eval_time: 2m
        exp_samples: [{value: 0}]
      - expr: count(ALERTS{alertname="CloudidsdUnhealthy", alertstate="firing"}) or vector(0)
        eval_time: 5m
        exp_samples: [{value: 1}]

  - name: A crash loop
    interval: 1m
    input_series:
      - series: 'process_start_time_seconds{job="cloudidsd", instance="web1"}'
        values: 1 1 2 2 3 4
    promql_expr_test:
      - expr: count(ALERTS{alertname="CloudidsdRestarting", alertstate="firing"}) or vector(0)
        eval_time: 3m
        exp_samples: [{value: 0}]
      - expr: count(ALERTS{alertname="CloudidsdRestarting", alertstate="firing"}) or vector(0)
        eval_time: 5m
        exp_samples: [{value: 1}]

  - name: An interface that stays down
    interval: 1m
    input_series:
      - series: 'cloudidsd_interface_up{job="cloudidsd", instance="web1", interface="eth1"}'
        values: 1 0x9
    promql_expr_test:
      - expr: count(ALERTS{alertname="CloudidsdInterfaceDown", alertstate="firing"}) or vector(0)
        eval_time: 3m
        exp_samples: [{value: 0}]
      - expr: count(ALERTS{alertname="CloudidsdInterfaceDown", alertstate="firing"}) or vector(0)
        eval_time: 7m
        exp_samples: [{value: 1}]

  - name: Traffic that stops
    interval: 1m
    input_series:
      - series: 'cloudidsd_packets_total{job="cloudidsd", instance="web1"}'
        values: 0+100x10 1000x40
    promql_expr_test:
      - expr: count(ALERTS{alertname="CloudidsdNoTraffic", alertstate="firing"}) or vector(0)
        eval_time: 20m
        exp_samples: [{value: 0}]
      - expr: count(ALERTS{alertname="CloudidsdNoTraffic", alertstate="firing"}) or vector(0)
        eval_time: 45m
        exp_samples: [{value: 1}]

  - name: Lasting drops above one percent
    interval: 1m
    input_series:
      - series: 'cloudidsd_packets_total{job="cloudidsd", instance="web1"}'
        values: 0+9000x40
      - series: 'cloudidsd_packets_dropped_total{job="cloudidsd", instance="web1"}'
        values: 0+9x20 1180+1000x19
    promql_expr_test:
      - expr: count(ALERTS{alertname="CloudidsdDroppingPackets", alertstate="firing"}) or vector(0)
        eval_time: 19m
        exp_samples: [{value: 0}]
      - expr: count(ALERTS{alertname="CloudidsdDroppingPackets", alertstate="firing"}) or vector(0)
        eval_time: 35m
        exp_samples: [{value: 1}]

  - name: A table that stays full
    interval: 1m
    input_series:
      - series: 'cloudidsd_shed_total{job="cloudidsd", instance="web1", table="connections"}'
        values: 0+50x40
      - series: 'cloudidsd_table_use_ratio{job="cloudidsd", instance="web1", table="connections"}'
        values: 1x40
    promql_expr_test:
      - expr: count(ALERTS{alertname="CloudidsdTableOverloaded", alertstate="firing"}) or vector(0)
        eval_time: 10m
        exp_samples: [{value: 0}]
      - expr: count(ALERTS{alertname="CloudidsdTableOverloaded", alertstate="firing"}) or vector(0)
        eval_time: 35m
        exp_samples: [{value: 1}]

  - name: A failing sink
    interval: 1m
    input_series:
      - series: 'cloudidsd_sink_up{job="cloudidsd", instance="web1", sink="chat"}'
        values: 1 0x9
    promql_expr_test:
      - expr: count(ALERTS{alertname="CloudidsdSinkFailing", alertstate="firing"}) or vector(0)
        eval_time: 3m
        exp_samples: [{value: 0}]
      - expr: count(ALERTS{alertname="CloudidsdSinkFailing", alertstate="firing"}) or vector(0)
        eval_time: 7m
        exp_samples: [{value: 1}]

  - name: A sink's queue overflows
    interval: 1m
    input_series:
      - series: 'cloudidsd_sink_dropped_total{job="cloudidsd", instance="web1", sink="chat"}'
        values: 0 0 0 7 7
    promql_expr_test:
      - expr: count(ALERTS{alertname="CloudidsdAlertsLost", alertstate="firing"}) or vector(0)
        eval_time: 2m
        exp_samples: [{value: 0}]
      - expr: count(ALERTS{alertname="CloudidsdAlertsLost", alertstate="firing"}) or vector(0)
        eval_time: 4m
        exp_samples: [{value: 1}]

  - name: The storage queue overflows
    interval: 1m
    input_series:
      - series: 'cloudidsd_queue_dropped_total{job="cloudidsd", instance="web1", queue="intake"}'
        values: 0 0 0 7 7
    promql_expr_test:
      - expr: count(ALERTS{alertname="CloudidsdAlertsLost", alertstate="firing"}) or vector(0)
        eval_time: 2m
        exp_samples: [{value: 0}]
      - expr: count(ALERTS{alertname="CloudidsdAlertsLost", alertstate="firing"}) or vector(0)
        eval_time: 4m
        exp_samples: [{value: 1}]

  - name: A disk that fills
    interval: 1m
    input_series:
      - series: 'cloudidsd_storage_free_bytes{job="cloudidsd", instance="web1"}'
        values: 9e9x12 1e8x15
    promql_expr_test:
      - expr: count(ALERTS{alertname="CloudidsdDiskLow", alertstate="firing"}) or vector(0)
        eval_time: 12m
        exp_samples: [{value: 0}]
      - expr: count(ALERTS{alertname="CloudidsdDiskLow", alertstate="firing"}) or vector(0)
        eval_time: 25m
        exp_samples: [{value: 1}]

  - name: A database found damaged at the start
    interval: 1m
    input_series:
      - series: 'cloudidsd_storage_set_aside_total{job="cloudidsd", instance="web1"}'
        values: 1x70
    promql_expr_test:
      - expr: count(ALERTS{alertname="CloudidsdDatabaseSetAside", alertstate="firing"}) or vector(0)
        eval_time: 1m
        exp_samples: [{value: 1}]
      - expr: count(ALERTS{alertname="CloudidsdDatabaseSetAside", alertstate="firing"}) or vector(0)
        eval_time: 65m
        exp_samples: [{value: 0}]

  - name: A database damaged later
    interval: 1m
    input_series:
      - series: 'cloudidsd_storage_set_aside_total{job="cloudidsd", instance="web1"}'
        values: 0x70 1x5
    promql_expr_test:
      - expr: count(ALERTS{alertname="CloudidsdDatabaseSetAside", alertstate="firing"}) or vector(0)
        eval_time: 69m
        exp_samples: [{value: 0}]
      - expr: count(ALERTS{alertname="CloudidsdDatabaseSetAside", alertstate="firing"}) or vector(0)
        eval_time: 73m
        exp_samples: [{value: 1}]

  - name: A refused reload
    interval: 1m
    input_series:
      - series: 'cloudidsd_reload_failed{job="cloudidsd", instance="web1"}'
        values: 0 1x15
      - series: 'cloudidsd_bundle_fallback{job="cloudidsd", instance="web1"}'
        values: 0x16
    promql_expr_test:
      - expr: count(ALERTS{alertname="CloudidsdChangeRefused", alertstate="firing"}) or vector(0)
        eval_time: 5m
        exp_samples: [{value: 0}]
      - expr: count(ALERTS{alertname="CloudidsdChangeRefused", alertstate="firing"}) or vector(0)
        eval_time: 12m
        exp_samples: [{value: 1}]

  - name: A refused bundle
    interval: 1m
    input_series:
      - series: 'cloudidsd_reload_failed{job="cloudidsd", instance="web1"}'
        values: 0x16
      - series: 'cloudidsd_bundle_fallback{job="cloudidsd", instance="web1"}'
        values: 0 1x15
    promql_expr_test:
      - expr: count(ALERTS{alertname="CloudidsdChangeRefused", alertstate="firing"}) or vector(0)
        eval_time: 5m
        exp_samples: [{value: 0}]
      - expr: count(ALERTS{alertname="CloudidsdChangeRefused", alertstate="firing"}) or vector(0)
        eval_time: 12m
        exp_samples: [{value: 1}]
