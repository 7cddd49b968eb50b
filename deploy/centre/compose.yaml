# The centre. Run ../make-secrets first; docs/deploy.md has the steps.
name: muster

x-role: &role
  build: {context: ../.., dockerfile: deploy/image/Dockerfile, args: {KIND: centre}}
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  secrets: [&ca {source: ca, target: /etc/muster/ca.pem}]
  logging: &logging {driver: local}
  depends_on:
    redis: {condition: service_started}
    clickhouse: {condition: service_healthy}

x-store: &store
  restart: unless-stopped
  logging: *logging
  secrets:
    - {source: certificate, target: /etc/muster/server.pem}
    - {source: key, target: /etc/muster/server.key}

x-urls:
  - &owner https://owner:${OWNER_PASSWORD:?run make-secrets}@clickhouse:8443/muster?ca_cert=/etc/muster/ca.pem
  - &reader https://reader:${READER_PASSWORD:?run make-secrets}@clickhouse:8443/muster?ca_cert=/etc/muster/ca.pem
  - &redis rediss://owner:${REDIS_OWNER_PASSWORD:?run make-secrets}@redis:6380/0?ssl_ca_certs=/etc/muster/ca.pem

services:
  redis:
    <<: *store
    image: redis:7
    # It keeps nothing on disk: the fleet writes again whatever matters.
    command: [
      redis-server, --save, "", --port, "0", --tls-port, "6380", --tls-auth-clients, "no",
      --tls-cert-file, /etc/muster/server.pem, --tls-key-file, /etc/muster/server.key,
      --user, default, "off", resetpass,
      --user, owner, "on", "#${REDIS_OWNER_SHA256:?run make-secrets}", "~*", "&*", +@all,
      --user, worker, "on", "#${REDIS_WORKER_SHA256:?run make-secrets}", "~*", "&*", +@all, -@dangerous,
    ]
    ports: ["${STORE_BIND:-127.0.0.1}:6380:6380"]

  clickhouse:
    <<: *store
    image: clickhouse/clickhouse-server:26.11
    environment:
      CLICKHOUSE_SKIP_USER_SETUP: "1"
      OWNER_SHA256: ${OWNER_SHA256:?run make-secrets}
      WORKER_SHA256: ${WORKER_SHA256:?run make-secrets}
      READER_SHA256: ${READER_SHA256:?run make-secrets}
    volumes:
      - ./clickhouse/server.xml:/etc/clickhouse-server/config.d/muster.xml:ro
      - ./clickhouse/users.xml:/etc/clickhouse-server/users.xml:ro
      - store:/var/lib/clickhouse
      - backups:/backups
    ulimits: {nofile: 262144}
    ports: ["${STORE_BIND:-127.0.0.1}:8443:8443"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, --no-check-certificate, "https://127.0.0.1:8443/ping"]
      interval: 5s
      start_period: 120s

  dispatcher:
    <<: *role
    command: [dispatcher]
    environment:
      MUSTER_CLICKHOUSE_URL: *owner
      MUSTER_CLICKHOUSE_READ_URL: *reader
      MUSTER_REDIS_URL: *redis
      MUSTER_CONTACT: ${MUSTER_CONTACT:?run make-secrets}
      MUSTER_ROUND_SECONDS: ${MUSTER_ROUND_SECONDS:-}
      MUSTER_CHECK_TIMEOUT: ${MUSTER_CHECK_TIMEOUT:-}
      MUSTER_HOST_RATE: ${MUSTER_HOST_RATE:-}
      MUSTER_SPOOL_MEGABYTES: ${MUSTER_SPOOL_MEGABYTES:-}
    volumes: ["dispatcher:/var/lib/muster"]

  analytics:
    <<: *role
    command: [analytics]
    environment:
      MUSTER_CLICKHOUSE_URL: *owner
      MUSTER_EXPORT_DIR: /srv/export
      MUSTER_EXPORT_LICENCE: ${MUSTER_EXPORT_LICENCE:-}
      MUSTER_RETENTION_DAYS: ${MUSTER_RETENTION_DAYS:-}
      MUSTER_WEBHOOK_URL: ${MUSTER_WEBHOOK_URL:-}
      MUSTER_WEBHOOK_LISTINGS: ${MUSTER_WEBHOOK_LISTINGS:-}
    volumes: ["export:/srv/export"]

  site:
    <<: *role
    command: [serve]
    environment:
      MUSTER_CLICKHOUSE_READ_URL: *reader
      MUSTER_EXPORT_DIR: /srv/export
      MUSTER_SITE_HOST: 0.0.0.0
      MUSTER_SITE_URL: ${MUSTER_SITE_URL:-}
      MUSTER_SITE_TITLE: ${MUSTER_SITE_TITLE:-}
      MUSTER_SITE_CONTACT: ${SITE_CONTACT:-}
    volumes: ["export:/srv/export:ro"]
    ports: ["127.0.0.1:8750:8750"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    logging: *logging
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.2.0
    restart: unless-stopped
    logging: *logging
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run make-secrets}
      GF_PLUGINS_PREINSTALL_SYNC: grafana-clickhouse-datasource
      READER_PASSWORD: ${READER_PASSWORD:?run make-secrets}
    secrets: [*ca]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]

secrets:
  ca: {file: secrets/ca.pem}
  certificate: {file: secrets/server.pem}
  key: {file: secrets/server.key}

volumes: {store: {}, backups: {}, dispatcher: {}, export: {}, prometheus: {}, grafana: {}}
