# Ponder on one machine. docs/how-to/operators/deployment.md says how to start it.
name: ponder

x-ponder: &ponder
  build:
    context: .
    dockerfile: ops/Dockerfile
  init: true  # reaps the children of sandboxes and MCP servers
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  logging: &logging
    driver: local  # rotates, which Docker's default does not

x-database: &database
  PONDER_DATABASE_URL: postgresql://ponder:${POSTGRES_PASSWORD:?set it in .env, as .env.example shows}@postgres:5432/ponder

x-broker: &broker
  PONDER_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env, as .env.example shows}@redis:6379/0

x-jobs: &jobs
  <<: *ponder
  env_file:
    - path: keys.env  # model keys, and any further PONDER_* settings
      required: false
  volumes:
    - ./config:/etc/ponder:ro  # ponder.toml, and the modules and certificates that it names
    - cache:/var/cache/ponder
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

x-check: &check
  interval: 10s
  timeout: 5s
  retries: 3
  start_period: 60s

services:
  postgres:
    image: pgvector/pgvector:pg18
    # A worker opens up to 11 connections, and Postgres allows 100 by default.
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: ponder
      POSTGRES_DB: ponder
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env, as .env.example shows}
    ports: ["127.0.0.1:${POSTGRES_PORT:-5432}:5432"]  # for analysts
    volumes: ["postgres:/var/lib/postgresql"]
    shm_size: 256mb
    healthcheck:
      <<: *check
      # Over TCP, because the server that first fills the volume listens on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, ponder]
    restart: unless-stopped
    logging: *logging

  redis:
    image: redis:8
    # It saves nothing: Postgres is the record, and lost messages are sent again.
    command: [redis-server, --port, "6379", --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env, as .env.example shows}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env, as .env.example shows}
    healthcheck:
      <<: *check
      test: [CMD-SHELL, "redis-cli -p 6379 ping | grep -q PONG"]
    restart: unless-stopped
    logging: *logging

  migrate:
    <<: *ponder
    command: [ponder, migrate]
    environment:
      <<: *database
      PONDER_ANALYTICS_SCHEMA: ${ANALYTICS_SCHEMA:-}
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  api:
    <<: *jobs
    command: [ponder, api, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: [*database, *broker]
      PONDER_OPERATOR_KEY: ${OPERATOR_KEY:-}  # from .env, because the workers get keys.env too
      PONDER_METRICS_TOKEN: ${METRICS_TOKEN:?set it in .env, as .env.example shows}
    ports: ["127.0.0.1:${API_PORT:-8000}:8000"]
    stop_grace_period: 20s
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); assert c.getresponse().status == 200"]

  worker:
    <<: *jobs
    command: [ponder, worker, --concurrency, "${WORKER_SLOTS:-16}", --alive-file, /tmp/ponder-alive]
    environment:
      <<: [*database, *broker]
    # The 25 s drain, then the 60 s that a tool with side effects may take by default.
    stop_grace_period: 90s
    healthcheck:
      <<: *check
      test: [CMD-SHELL, "find /tmp/ponder-alive -mmin -1 | grep -q ."]

  flower:
    <<: *ponder
    command: [ponder, flower, --host, 0.0.0.0, --port, "5555"]
    environment:
      <<: *broker
      PONDER_FLOWER_PASSWORD: ${FLOWER_PASSWORD:?set it in .env, as .env.example shows}
      PONDER_LOG_LEVEL: ${FLOWER_LOG_LEVEL:-}
      PONDER_LOG_FORMAT: ${FLOWER_LOG_FORMAT:-}
    ports: ["127.0.0.1:${FLOWER_PORT:-5555}:5555"]
    depends_on:
      redis:
        condition: service_healthy
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import http.client as h; c = h.HTTPConnection('127.0.0.1', 5555); c.request('GET', '/healthcheck'); assert c.getresponse().status == 200"]

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    # It has no password, so it has no port: Grafana shows its figures and its alerts.
    volumes:
      - ./ops/monitoring/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./ops/monitoring/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    secrets: [metrics_token]
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
    restart: unless-stopped
    logging: *logging

  grafana:
    profiles: [monitoring]
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in .env, as .env.example shows}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    volumes:
      - ./ops/monitoring/grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - ./ops/monitoring/grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./ops/monitoring/dashboard.json:/etc/grafana/dashboards/ponder.json:ro
      - grafana:/var/lib/grafana
    depends_on: [prometheus]
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
    restart: unless-stopped
    logging: *logging

secrets:
  metrics_token:
    environment: METRICS_TOKEN

volumes:
  postgres:
  cache:
  prometheus:
  grafana:
