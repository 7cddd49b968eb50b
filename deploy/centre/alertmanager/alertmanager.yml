# This file says who gets each alert. docs/reference/watching.md shows how to route alerts by team.
route:
  receiver: operators
  group_by: [alertname, team, region]
  group_wait: 30s
  group_interval: 1m
  repeat_interval: 4h

receivers:
  # Nobody is notified until you give this receiver an address, for example by filling in the lines below.
  - name: operators
    # slack_configs:
    #   - api_url: https://hooks.example.com/services/SECRET
    #     text: '{{ range .Alerts }}{{ .Annotations.summary }}{{ "\n" }}{{ end }}'
    #     send_resolved: true
