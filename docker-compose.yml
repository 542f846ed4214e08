# Optional: a Postgres and a Redis for Dera to use in place of its own. docs/running.md has the two URLs.
# Both have a password, because agents can reach local ports.
services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: dera
      POSTGRES_PASSWORD: ${DERA_SERVICES_PASSWORD:?Choose a password}
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["postgres:/var/lib/postgresql/data"]
  redis:
    image: redis:7
    command: ["redis-server", "--save", "", "--requirepass", "${DERA_SERVICES_PASSWORD:?Choose a password}"]
    ports: ["127.0.0.1:6379:6379"]
volumes:
  postgres:
