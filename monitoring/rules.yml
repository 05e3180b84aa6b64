# Prometheus alerting rules. They expect the scrape job to be named `cloudidsd`.
groups:
  - name: cloudidsd-attacks
    rules:
      - alert: CloudidsdUnderAttack
        # One alert for each time that a story gets worse, and one for all attacks that are in no story.
        # The rest is for a sensor that lacks the gauge: it has just gone down, or is not yet upgraded.
        expr: |
          max by (job, instance, incident_id) (cloudidsd_paging) > 0
          or (
            sum by (job, instance) (cloudidsd_open_incidents{priority="high"}) > 0
            or (
              sum by (job, instance) (max_over_time(cloudidsd_open_incidents{priority="high"}[5m])) > 0
              or sum by (job, instance) (increase(cloudidsd_incidents_total{priority="high"}[5m])) > 0
              or sum by (job, instance) (increase(cloudidsd_escalations_total{priority="high"}[5m])) > 0
              or (
                sum by (job, instance) ({__name__=~"cloudidsd_incidents_total|cloudidsd_escalations_total", priority="high"}) > 0
                and on (job, instance) time() - process_start_time_seconds < 300
              )
            ) unless on (job, instance) increase(cloudidsd_dismissals_total{priority="high"}[6m]) > 0
          ) unless on (job, instance) cloudidsd_paging
        labels: {severity: critical}
        annotations:
          summary: "High-priority incident on {{ $labels.instance }}"
          description: "Run `cloudidsd alerts {{ with $labels.incident_id }}show {{ . }}{{ else }}list --priority high --since 1h{{ end }}` there."

  - name: cloudidsd-sensor
    rules:
      - alert: CloudidsdSensorDown
        expr: up{job="cloudidsd"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The sensor on {{ $labels.instance }} does not answer"
          description: "Nothing may be watching this host. See `systemctl status cloudidsd`."

      - alert: CloudidsdNoSensors
        expr: absent(up{job="cloudidsd"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Prometheus scrapes no sensor"
          description: "The job `cloudidsd` has no targets."

      - alert: CloudidsdUnhealthy
        expr: cloudidsd_healthy == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The sensor on {{ $labels.instance }} cannot capture or cannot store"
          description: "Its /health page names the cause, and `cloudidsd doctor` says how to mend it."

      - alert: CloudidsdRestarting
        expr: changes(process_start_time_seconds{job="cloudidsd"}[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "The sensor on {{ $labels.instance }} keeps restarting"
          description: "See `journalctl -u cloudidsd`."

      - alert: CloudidsdInterfaceDown
        expr: cloudidsd_interface_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.interface }} on {{ $labels.instance }} is not captured"
          description: "The interface is down or gone. Capture resumes when it returns."

      - alert: CloudidsdNoTraffic
        expr: increase(cloudidsd_packets_total[15m]) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The sensor on {{ $labels.instance }} sees no packets"
          description: "Check its interface, its capture filter, and the mirror if it has one."

      - alert: CloudidsdDroppingPackets
        expr: |
          rate(cloudidsd_packets_dropped_total[5m])
          / (rate(cloudidsd_packets_dropped_total[5m]) + rate(cloudidsd_packets_total[5m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The sensor on {{ $labels.instance }} misses {{ $value | humanizePercentage }} of packets"
          description: "It lacks CPU, or its ring is too small for the bursts."

      - alert: CloudidsdTableOverloaded
        expr: rate(cloudidsd_shed_total[5m]) > 0 and cloudidsd_table_use_ratio > 0.95
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.table }} table on {{ $labels.instance }} stays full"
          description: "Entries are evicted early. Outside a flood, the table is too small for this host."

      - alert: CloudidsdSinkFailing
        expr: cloudidsd_sink_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Sink {{ $labels.sink }} on {{ $labels.instance }} fails"
          description: "Its alerts stay queued. `cloudidsd alerts test` says why."

      - alert: CloudidsdListStale
        expr: cloudidsd_list_up == 0
        for: 3h
        labels: {severity: warning}
        annotations:
          summary: "The list {{ $labels.list }} on {{ $labels.instance }} cannot be read or downloaded"
          description: "Its last good copy stays in use. The sensor's /health page names the cause."

      - alert: CloudidsdAlertsLost
        expr: |
          sum by (job, instance) (increase(cloudidsd_sink_dropped_total[15m])) > 0
          or sum by (job, instance) (increase(cloudidsd_queue_dropped_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A full queue or a refusing receiver lost alerts of {{ $labels.instance }}"
          description: "The lowest priority goes first. The daemon's log names the queue."

      - alert: CloudidsdDiskLow
        expr: cloudidsd_storage_free_bytes < 200 * 1024 * 1024
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The state directory on {{ $labels.instance }} has under 200 MB left"
          description: "Make room, or lower the caps under [storage]."

      - alert: CloudidsdDatabaseSetAside
        # The `offset` half catches a database that was found damaged at the start, before any scrape.
        expr: |
          increase(cloudidsd_storage_set_aside_total[1h]) > 0
          or (cloudidsd_storage_set_aside_total > 0 unless cloudidsd_storage_set_aside_total offset 1h)
        labels: {severity: warning}
        annotations:
          summary: "A damaged database on {{ $labels.instance }} was set aside"
          description: "It lies in the state directory as *.corrupt-*, and a new one is in use."

      - alert: CloudidsdChangeRefused
        expr: cloudidsd_reload_failed == 1 or cloudidsd_bundle_fallback == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The sensor on {{ $labels.instance }} refused its configuration or bundle"
          description: "It runs with the earlier configuration or the default bundle. See `cloudidsd doctor`."
