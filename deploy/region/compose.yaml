# The worker of one region. Copy .env and secrets/ into this folder from the centre's deploy/region/,
# and add the region's name to .env, as in REGION=eu-west.
name: muster-region

services:
  worker:
    build: {context: ../.., dockerfile: deploy/image/Dockerfile, args: {KIND: worker}}
    command: [worker, --region, "${REGION:?add a line such as REGION=eu-west to .env}"]
    environment:
      MUSTER_CLICKHOUSE_URL: ${MUSTER_CLICKHOUSE_URL:?copy region/.env from the centre}
      MUSTER_REDIS_URL: ${MUSTER_REDIS_URL:?copy region/.env from the centre}
      MUSTER_CONTACT: ${MUSTER_CONTACT:?copy region/.env from the centre}
      MUSTER_ALLOW_NETWORKS: ${MUSTER_ALLOW_NETWORKS:-}
      MUSTER_CA_FILE: ${MUSTER_CA_FILE:-}
      MUSTER_CHECK_TIMEOUT: ${MUSTER_CHECK_TIMEOUT:-}
      MUSTER_CONCURRENCY: ${MUSTER_CONCURRENCY:-}
      MUSTER_CONTROL_URL: ${MUSTER_CONTROL_URL:-}
      MUSTER_DNS_SERVERS: ${MUSTER_DNS_SERVERS:-}
      MUSTER_ROUND_SECONDS: ${MUSTER_ROUND_SECONDS:-}
      MUSTER_SPOOL_MEGABYTES: ${MUSTER_SPOOL_MEGABYTES:-}
    secrets: [{source: ca, target: /etc/muster/ca.pem}]
    volumes: ["spool:/var/lib/muster", "./files:/srv/files:ro"]
    restart: unless-stopped
    stop_grace_period: 90s
    init: true
    cap_drop: [ALL]
    logging: {driver: local}

# IPv6 is turned on so that the worker can check servers that have no IPv4 address.
networks:
  default:
    enable_ipv6: ${IPV6:-true}

secrets:
  ca: {file: secrets/ca.pem}

volumes: {spool: {}}
