# Three nodes and Redis: docker compose -f deploy/docker/compose.yaml up --build --detach
name: troupe

x-troupe: &troupe
  image: troupe
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-node: &node
  <<: *troupe
  depends_on:
    certs: {condition: service_completed_successfully}
    redis: {condition: service_healthy}
  healthcheck:
    test: [CMD, curl, -fsS, "http://127.0.0.1:8551/readyz"]
    interval: 2s
    start_period: 30s
  restart: unless-stopped
  stop_grace_period: 35s

x-config: &config ./node.yaml:/etc/troupe/node.yaml:ro
x-tls: &tls tls:/etc/troupe/tls:ro

# For the command line, as in: docker compose exec node1 troupe members
x-client: &client
  TROUPE_TLS_CA: /etc/troupe/tls/ca.crt
  TROUPE_TLS_CERT: /etc/troupe/tls/client.crt
  TROUPE_TLS_KEY: /etc/troupe/tls/client.key

services:
  # Makes or renews the certificates. The authority's key stays in a volume that no node sees.
  certs:
    <<: *troupe
    build: {context: ../.., dockerfile: deploy/docker/Dockerfile}
    entrypoint: [sh, -ec]
    command: ["troupe certs . && cp ca.crt node.* client.* token /etc/troupe/tls"]
    network_mode: none
    volumes: ["authority:/var/lib/troupe", "tls:/etc/troupe/tls"]
  redis:
    image: redis:7
    # A journal needs each write synced, and nothing evicted.
    command: [redis-server, --appendonly, "yes", --appendfsync, always,
              --maxmemory-policy, noeviction, --protected-mode, "no"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 2s
    restart: unless-stopped
    volumes: ["redis:/data"]
  node1:
    <<: *node
    environment: {<<: *client, TROUPE_HOST: node1}
    ports: ["127.0.0.1:8551:8551"]
    volumes: [*config, *tls, "node1:/var/lib/troupe"]
  node2:
    <<: *node
    environment: {<<: *client, TROUPE_HOST: node2}
    ports: ["127.0.0.1:8552:8551"]
    volumes: [*config, *tls, "node2:/var/lib/troupe"]
  node3:
    <<: *node
    environment: {<<: *client, TROUPE_HOST: node3}
    ports: ["127.0.0.1:8553:8551"]
    volumes: [*config, *tls, "node3:/var/lib/troupe"]

volumes: {authority: {}, tls: {}, redis: {}, node1: {}, node2: {}, node3: {}}
