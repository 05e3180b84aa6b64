# Scrapes the DaemonSet's pods under the job name that the rules and the dashboard expect.
scrape_configs:
  - job_name: cloudidsd
    kubernetes_sd_configs:
      - role: pod
        selectors: [{role: pod, label: app.kubernetes.io/name=cloudidsd}]
    relabel_configs:
      - {source_labels: [__meta_kubernetes_pod_container_port_name], regex: metrics, action: keep}
      - {source_labels: [__meta_kubernetes_pod_node_name], target_label: instance}
