# Put POSTGRES_PASSWORD (letters and digits) and any other settings in deploy/.env, then:
#     docker compose -f deploy/compose.yaml up
name: agentchat

services:
  agentchat:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args: {EXTRAS: "heic,s3"}
    init: true
    env_file: .env
    environment:
      DATABASE_URL: postgresql://agentchat:${POSTGRES_PASSWORD:?Set it in deploy/.env}@postgres/agentchat
      REDIS_URL: redis://redis/0
    ports: ["127.0.0.1:5070:5070"]
    volumes: ["data:/data"]
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_started}
    stop_grace_period: 40s
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: agentchat
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in deploy/.env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "agentchat"]
      interval: 2s
      retries: 30
    restart: unless-stopped

  redis:
    image: redis:8
    command: ["redis-server", "--save", ""]
    restart: unless-stopped

volumes:
  data:
  postgres:
