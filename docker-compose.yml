# Postgres, Redis, the server and any number of workers. docs/hosting.md has the steps.
name: dera

x-environment: &environment
  DATABASE_URL_FILE: /run/secrets/database-url
  REDIS_URL_FILE: /run/secrets/redis-url
  DERA_GIT_URL: /srv/exchange/commits.git
  DERA_LOG_FORMAT: json
  ANTHROPIC_API_KEY:
  CLAUDE_CODE_OAUTH_TOKEN:
  CODEX_API_KEY:

x-dera: &dera
  build: .
  init: true
  restart: unless-stopped
  # Dera's sandbox makes namespaces of its own, which Docker's default profiles forbid.
  security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]

services:
  secrets:
    build: .
    environment:
      <<: *environment
      PASSWORD_FILE: /run/secrets/password
      POSTGRES: postgres:5432
      REDIS: redis:6379
    command:
      - sh
      - -ec
      - |
        [ -s "$$PASSWORD_FILE" ] || od -An -N24 -tx1 /dev/urandom | tr -d ' \n' > "$$PASSWORD_FILE"
        printf %s "postgres://dera:$$(cat "$$PASSWORD_FILE")@$$POSTGRES/dera" > "$$DATABASE_URL_FILE"
        printf %s "redis://:$$(cat "$$PASSWORD_FILE")@$$REDIS/0" > "$$REDIS_URL_FILE"
        git init --quiet --bare "$$DERA_GIT_URL"
    volumes: ["secrets:/run/secrets", "exchange:/srv/exchange"]

  postgres:
    image: postgres:17
    restart: unless-stopped
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: dera
      POSTGRES_PASSWORD_FILE: /run/secrets/password
    volumes: ["postgres:/var/lib/postgresql/data", "secrets:/run/secrets:ro"]
    depends_on: {secrets: {condition: service_completed_successfully}}
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=dera]
      interval: 5s
      retries: 20

  redis:
    image: redis:7
    restart: unless-stopped
    user: redis
    environment: {PASSWORD_FILE: /run/secrets/password, REDIS_PORT: "6379"}
    command: [sh, -c, 'exec redis-server --save "" --port "$$REDIS_PORT" --requirepass "$$(cat "$$PASSWORD_FILE")"']
    volumes: ["secrets:/run/secrets:ro"]
    depends_on: {secrets: {condition: service_completed_successfully}}
    healthcheck:
      test: [CMD-SHELL, 'REDISCLI_AUTH=$$(cat "$$PASSWORD_FILE") redis-cli -p "$$REDIS_PORT" ping | grep -q PONG']
      interval: 5s
      retries: 20

  web:
    <<: *dera
    command: [dera, start, --vps, --slots, "0"]
    environment:
      <<: *environment
      PORT: "3000"
      DERA_ALLOWED_HOSTS: web
      DERA_PUBLIC_URL:
    ports: ["127.0.0.1:3000:3000"]
    volumes: ["home:/home/dera", "repos:/repos", "secrets:/run/secrets:ro", "exchange:/srv/exchange"]
    depends_on: {postgres: {condition: service_healthy}, redis: {condition: service_healthy}}
    stop_grace_period: 30s
    healthcheck:
      test: [CMD-SHELL, 'curl --fail --silent --noproxy 127.0.0.1 "http://127.0.0.1:$$PORT/healthz"']
      interval: 10s
      start_period: 60s

  worker:
    <<: *dera
    command: [dera, worker, --slots, "4"]
    environment:
      <<: *environment
      DERA_SERVER_URL: http://web:3000
    # The first has no name, so each worker gets a runtime root of its own.
    volumes: ["/home/dera", "secrets:/run/secrets:ro", "exchange:/srv/exchange"]
    depends_on: {web: {condition: service_healthy}}
    deploy: {replicas: 2}
    stop_grace_period: 11m
    healthcheck:
      test: [CMD, dera, worker, --check]
      interval: 30s
      start_period: 60s

volumes:
  secrets:
  exchange:
  postgres:
  home:
  repos:
