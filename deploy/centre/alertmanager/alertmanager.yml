# Who is told of an alert. docs/reference/watching.md shows routing by team, paging and silences.
route:
  receiver: operators
  group_by: [alertname, team, region]
  group_wait: 30s
  group_interval: 1m
  repeat_interval: 4h

receivers:
  # Until it has an address, alerts show only in Alertmanager and Prometheus.
  - name: operators
    # slack_configs:
    #   - api_url: https://hooks.example.com/services/SECRET
    #     text: '{{ range .Alerts }}{{ .Annotations.summary }}{{ "\n" }}{{ end }}'
    #     send_resolved: true
