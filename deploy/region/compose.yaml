# The worker of one region. Run `muster regions add NAME` at the centre, and put the token that it prints
# in a file named .env in this folder, as MUSTER_JOIN=TOKEN. docs/reference/deploy.md has the steps.
name: muster-region

services:
  worker:
    build: {context: ../.., dockerfile: deploy/image/Dockerfile, args: {KIND: worker}}
    command: [worker]
    environment:
      MUSTER_JOIN: ${MUSTER_JOIN:?add the token from the centre to .env, as MUSTER_JOIN=TOKEN}
      # The centre supplies each of the next four settings, unless you set it here.
      MUSTER_ALLOW_NETWORKS: ${MUSTER_ALLOW_NETWORKS:-}
      MUSTER_CA_FILE: ${MUSTER_CA_FILE:-}
      MUSTER_CONTACT: ${MUSTER_CONTACT:-}
      MUSTER_ROUND_SECONDS: ${MUSTER_ROUND_SECONDS:-}
      # The remaining settings belong to this region alone.
      MUSTER_CHECK_TIMEOUT: ${MUSTER_CHECK_TIMEOUT:-}
      MUSTER_CONCURRENCY: ${MUSTER_CONCURRENCY:-}
      MUSTER_CONTROL_URL: ${MUSTER_CONTROL_URL:-}
      MUSTER_DNS_SERVERS: ${MUSTER_DNS_SERVERS:-}
      MUSTER_SPOOL_MEGABYTES: ${MUSTER_SPOOL_MEGABYTES:-}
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

volumes: {spool: {}}
