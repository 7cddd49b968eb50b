# The services of the centre, which plans the checks and stores the results.
# Run ../make-secrets first. docs/reference/deploy.md has the steps.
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
  - &requester https://requester:${REQUESTER_PASSWORD:?run make-secrets}@clickhouse:8443/muster?ca_cert=/etc/muster/ca.pem
  - &redis rediss://owner:${REDIS_OWNER_PASSWORD:?run make-secrets}@redis:6380/0?ssl_ca_certs=/etc/muster/ca.pem

# Analytics needs these settings. The dispatcher gets them too, because your own commands run in its service.
x-figures: &figures
  MUSTER_CLICKHOUSE_URL: *owner
  MUSTER_EXPORT_DIR: /srv/export
  MUSTER_CA_FILE: ${MUSTER_CA_FILE:-}
  MUSTER_EXPORT_LICENCE: ${MUSTER_EXPORT_LICENCE:-}
  MUSTER_RETENTION_DAYS: ${MUSTER_RETENTION_DAYS:-}
  MUSTER_ROUND_SECONDS: ${MUSTER_ROUND_SECONDS:-}
  MUSTER_SITE_URL: ${MUSTER_SITE_URL:-}
  MUSTER_CONTACT: ${MUSTER_CONTACT:?run make-secrets}

services:
  redis:
    <<: *store
    image: redis:7
    # Redis saves nothing to disk, because the roles write what they need again after it restarts.
    # The gateway adds a user for each region that has a join token.
    command: [
      redis-server, --save, "", --port, "0", --tls-port, "6380", --tls-auth-clients, "no",
      --tls-cert-file, /etc/muster/server.pem, --tls-key-file, /etc/muster/server.key,
      --user, default, "off", resetpass,
      --user, owner, "on", "#${REDIS_OWNER_SHA256:?run make-secrets}", "~*", "&*", +@all,
    ]
    ports: ["${STORE_BIND:-127.0.0.1}:6380:6380"]

  clickhouse:
    <<: *store
    image: clickhouse/clickhouse-server:26.11
    environment:
      CLICKHOUSE_SKIP_USER_SETUP: "1"
      OWNER_SHA256: ${OWNER_SHA256:?run make-secrets}
      REQUESTER_SHA256: ${REQUESTER_SHA256:?run make-secrets}
      READER_SHA256: ${READER_SHA256:?run make-secrets}
    volumes:
      - ./clickhouse/server.xml:/etc/clickhouse-server/config.d/muster.xml:ro
      # Our users go in users.d. Replacing the image's users.xml would stop its entrypoint, which needs the user `default`.
      - ./clickhouse/users.xml:/etc/clickhouse-server/users.d/muster.xml:ro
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
      <<: *figures
      MUSTER_CLICKHOUSE_READ_URL: *reader
      MUSTER_REDIS_URL: *redis
      MUSTER_CHECK_TIMEOUT: ${MUSTER_CHECK_TIMEOUT:-}
      MUSTER_HOST_RATE: ${MUSTER_HOST_RATE:-}
      MUSTER_SPOOL_MEGABYTES: ${MUSTER_SPOOL_MEGABYTES:-}
      MUSTER_ALLOW_NETWORKS: ${MUSTER_ALLOW_NETWORKS:-}
      MUSTER_CONCURRENCY: ${MUSTER_CONCURRENCY:-}
      MUSTER_CONTROL_URL: ${MUSTER_CONTROL_URL:-}
      MUSTER_DNS_SERVERS: ${MUSTER_DNS_SERVERS:-}
      MUSTER_WATCH: ${MUSTER_WATCH:-}
      # The next two settings match the site's. They tell the dispatcher that the site is public, so that it treats
      # every request for a check as coming from a stranger.
      MUSTER_SITE_HOST: 0.0.0.0
      MUSTER_CLICKHOUSE_REQUEST_URL: *requester
      MUSTER_SITE_RECHECKS: ${MUSTER_SITE_RECHECKS:-}
      MUSTER_SUBMISSIONS: ${MUSTER_SUBMISSIONS:-}
    volumes: ["dispatcher:/var/lib/muster", "export:/srv/export", "./files:/srv/files:ro"]

  # Regions reach the centre only through this service. It takes TLS connections, and asks each for a join token.
  gateway:
    <<: *role
    command: [gateway]
    environment:
      MUSTER_CLICKHOUSE_URL: *owner
      MUSTER_REDIS_URL: *redis
      MUSTER_LISTEN: 0.0.0.0:8760
      MUSTER_CENTRE_ADDRESS: ${MUSTER_CENTRE_ADDRESS:?run make-secrets}
      # The gateway hands the next four settings to each worker that joins.
      MUSTER_ALLOW_NETWORKS: ${MUSTER_ALLOW_NETWORKS:-}
      MUSTER_CA_FILE: ${MUSTER_CA_FILE:-}
      MUSTER_CONTACT: ${MUSTER_CONTACT:?run make-secrets}
      MUSTER_ROUND_SECONDS: ${MUSTER_ROUND_SECONDS:-}
    volumes: ["./files:/srv/files:ro"]
    ports: ["${GATEWAY_BIND:-0.0.0.0}:8760:8760"]

  analytics:
    <<: *role
    command: [analytics]
    environment:
      <<: *figures
      MUSTER_WATCH: ${MUSTER_WATCH:-}
      MUSTER_WATCH_LIMIT: ${MUSTER_WATCH_LIMIT:-}
      MUSTER_EXPORT_S3_URL: ${MUSTER_EXPORT_S3_URL:-}
      MUSTER_EXPORT_S3_KEY_ID: ${MUSTER_EXPORT_S3_KEY_ID:-}
      MUSTER_EXPORT_S3_SECRET: ${MUSTER_EXPORT_S3_SECRET:-}
      MUSTER_EXPORT_S3_REGION: ${MUSTER_EXPORT_S3_REGION:-}
      MUSTER_NOTIFY: ${MUSTER_NOTIFY:-}
      MUSTER_NOTIFY_ROUTES: ${MUSTER_NOTIFY_ROUTES:-}
      MUSTER_HEARTBEAT_URL: ${MUSTER_HEARTBEAT_URL:-}
      MUSTER_SITE_URL: ${MUSTER_SITE_URL:-}
      MUSTER_WEBHOOK_URL: ${MUSTER_WEBHOOK_URL:-}
      MUSTER_WEBHOOK_LISTINGS: ${MUSTER_WEBHOOK_LISTINGS:-}
      MUSTER_WEBHOOK_SECRET: ${MUSTER_WEBHOOK_SECRET:-}
    volumes: ["export:/srv/export", "./files:/srv/files:ro"]

  site:
    <<: *role
    command: [serve]
    environment:
      MUSTER_CLICKHOUSE_READ_URL: *reader
      MUSTER_EXPORT_DIR: /srv/export
      MUSTER_SITE_HOST: 0.0.0.0
      MUSTER_CLICKHOUSE_REQUEST_URL: *requester
      MUSTER_SITE_RECHECKS: ${MUSTER_SITE_RECHECKS:-}
      MUSTER_SUBMISSIONS: ${MUSTER_SUBMISSIONS:-}
      # The site's port is published only on 127.0.0.1, so visitors are assumed to come through one proxy.
      MUSTER_SITE_PROXIES: ${MUSTER_SITE_PROXIES:-1}
      MUSTER_SITE_URL: ${MUSTER_SITE_URL:-}
      MUSTER_CONTACT: ${MUSTER_CONTACT:-}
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

  alertmanager:
    image: prom/alertmanager:v0.33.1
    restart: unless-stopped
    logging: *logging
    volumes: ["./alertmanager:/etc/alertmanager:ro", "alertmanager:/alertmanager"]
    ports: ["127.0.0.1:9093:9093"]

  grafana:
    image: grafana/grafana:12.2.0
    restart: unless-stopped
    logging: *logging
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run make-secrets}
      GF_PLUGINS_PREINSTALL_SYNC: grafana-clickhouse-datasource@4.20.0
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

volumes: {store: {}, backups: {}, dispatcher: {}, export: {}, prometheus: {}, alertmanager: {}, grafana: {}}
