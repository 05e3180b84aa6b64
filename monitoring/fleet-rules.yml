# Prometheus alerting rules for a fleet. They expect the collectors' scrape job to be named `cloudidsd-collect`.
groups:
  - name: cloudidsd-fleet
    rules:
      - alert: CloudidsdFleetUnderAttack
        # One alert for each time that a story gets worse, and one for all of a sensor's other attacks.
        expr: max by (sensor, incident_id) (cloudidsd_fleet_paging) > 0
        labels: {severity: critical}
        annotations:
          summary: "High-priority incident at {{ $labels.sensor }}"

      - alert: CloudidsdSensorSilent
        # Without a collector or a broker every sensor is silent, and the rules below say so once.
        expr: |
          max by (sensor) (cloudidsd_fleet_sensor_silent) == 1
          and on () max(cloudidsd_collector_healthy) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The sensor {{ $labels.sensor }} sends no heartbeat"
          description: "If it was retired, run `cloudidsd sensors --forget NAME`."

      - alert: CloudidsdFleetSensorUnhealthy
        expr: min by (sensor) (cloudidsd_fleet_sensor_healthy) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The sensor {{ $labels.sensor }} cannot capture or cannot store"
          description: "`cloudidsd sensors` names the cause."

      - alert: CloudidsdFleetEmpty
        # A silent sensor is forgotten in the end, and its own alert with it.
        expr: sum(cloudidsd_fleet_sensors) == 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "No sensor reports to the fleet"
          description: "Run `cloudidsd alerts test` on a sensor."

      - alert: CloudidsdNoCollector
        expr: absent(cloudidsd_collector_healthy == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No collector reaches both the broker and the database"
          description: "Reports wait in the stream and on the sensors. A collector's /health names the cause."

      - alert: CloudidsdFleetBacklog
        expr: max(cloudidsd_fleet_backlog) > 10000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The collectors are {{ $value }} messages behind"

      - alert: CloudidsdMessagesRefused
        expr: sum by (outcome) (increase(cloudidsd_collector_messages_total{outcome!="stored"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A collector cannot read some messages ({{ $labels.outcome }})"
          description: "Its log names the sensor. For later_format, upgrade the collectors."
