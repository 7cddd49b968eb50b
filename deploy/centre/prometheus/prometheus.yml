global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

alerting:
  alertmanagers:
    - static_configs: [{targets: ["alertmanager:9093"]}]

scrape_configs:
  - job_name: dispatcher
    static_configs: [{targets: ["dispatcher:9100"]}]
  # Workers put their metrics in Redis and the leading dispatcher serves them, so a region needs no open port.
  - job_name: workers
    metrics_path: /metrics/workers
    static_configs: [{targets: ["dispatcher:9100"]}]
  - job_name: gateway
    static_configs: [{targets: ["gateway:9100"]}]
  - job_name: analytics
    static_configs: [{targets: ["analytics:9100"]}]
  - job_name: site
    static_configs: [{targets: ["site:9100"]}]
