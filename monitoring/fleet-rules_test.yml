# promtool test rules monitoring/fleet-rules_test.yml
rule_files: [fleet-rules.yml]
evaluation_interval: 1m

tests:
  - name: An attack fires once, however many collectors see it
    interval: 1m
    input_series:
      - series: 'cloudidsd_fleet_paging{instance="a", sensor="web1", incident_id="1f"}'
        values: _ _ 1x5 stale
      - series: 'cloudidsd_fleet_paging{instance="b", sensor="web1", incident_id="1f"}'
        values: _ _ 1x5 stale
    promql_expr_test:
      - expr: count(ALERTS{alertname="CloudidsdFleetUnderAttack", alertstate="firing"}) or vector(0)
        eval_time: 1m
        exp_samples: [{value: 0}]
      - expr: count(ALERTS{alertname="CloudidsdFleetUnderAttack", alertstate="firing"}) or vector(0)
        eval_time: 2m
        exp_samples: [{value: 1}]
      - expr: count(ALERTS{alertname="CloudidsdFleetUnderAttack", alertstate="firing"}) or vector(0)
        eval_time: 10m
        exp_samples: [{value: 0}]

  - name: A fleet whose last sensor was forgotten fires
    interval: 1m
    input_series:
      - series: 'cloudidsd_fleet_sensors{state="up"}'
        values: 0x50
      - series: 'cloudidsd_fleet_sensors{state="silent"}'
        values: 1x20 0x29
    promql_expr_test:
      - expr: count(ALERTS{alertname="CloudidsdFleetEmpty", alertstate="firing"}) or vector(0)
        eval_time: 20m
        exp_samples: [{value: 0}]
      - expr: count(ALERTS{alertname="CloudidsdFleetEmpty", alertstate="firing"}) or vector(0)
        eval_time: 40m
        exp_samples: [{value: 1}]
