# Postgres and both engines. `deploy/up <tenant>` writes the secrets to deploy/.env, starts this and
# onboards the tenant. The ports open on loopback: put a proxy with TLS in front of them.
name: nicetry

x-engine: &engine
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # An engine finishes its requests and its delivery attempts before it exits.
  stop_grace_period: 45s
  depends_on:
    postgres:
      condition: service_healthy

x-database-url: &database-url postgres://nicetry:${POSTGRES_PASSWORD:?run deploy/up}@postgres/nicetry?sslmode=disable

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: nicetry
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run deploy/up}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that initialises the data listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, nicetry]
      interval: 2s
      retries: 30

  bus:
    <<: *engine
    build:
      context: ..
      dockerfile: deploy/bus-engine.Dockerfile
      args:
        VERSION: ${VERSION:-dev}
    environment:
      DATABASE_URL: *database-url
      ADMIN_API_KEY: ${BUS_ADMIN_API_KEY:?run deploy/up}
      ENCRYPTION_KEY: ${BUS_ENCRYPTION_KEY:?run deploy/up}
      TRUSTED_PROXIES: ${TRUSTED_PROXIES:-}
    ports:
      - 127.0.0.1:${BUS_PORT:-8080}:8080

  hub:
    <<: *engine
    build:
      context: ..
      dockerfile: deploy/hub-engine.Dockerfile
      args:
        VERSION: ${VERSION:-dev}
    environment:
      DATABASE_URL: *database-url
      ADMIN_API_KEY: ${HUB_ADMIN_API_KEY:?run deploy/up}
      ENCRYPTION_KEY: ${HUB_ENCRYPTION_KEY:?run deploy/up}
      TRUSTED_PROXIES: ${TRUSTED_PROXIES:-}
      BUS_URL: http://bus:8080
    ports:
      - 127.0.0.1:${HUB_PORT:-8081}:8081

volumes:
  postgres:
