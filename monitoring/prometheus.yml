# For a Prometheus on another host. docs/metrics.md has the sensor's side of this recipe.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:9093"]

scrape_configs:
  - job_name: cloudidsd
    static_configs:
      - targets: ["10.0.0.5:9464"] # each sensor's private address
