apiVersion: 1
datasources:
  - name: Prometheus
    uid: prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    jsonData: {timeInterval: 15s}
  - name: ClickHouse
    uid: clickhouse
    type: grafana-clickhouse-datasource
    jsonData:
      host: clickhouse
      port: 8443
      protocol: http
      secure: true
      tlsAuthWithCACert: true
      username: reader
      defaultDatabase: muster
    secureJsonData:
      password: $READER_PASSWORD
      tlsCACert: $__file{/etc/muster/ca.pem}
