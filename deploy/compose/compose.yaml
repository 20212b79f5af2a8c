# Open WebUI behind preface, with memory for each user. docs/deployment.md shows how to start it.
name: preface
services:
  open-webui:
    image: ghcr.io/open-webui/open-webui:v0.11.4
    ports: ["127.0.0.1:3000:8080"]
    environment:
      # By default it answers any web page, which could sign up first and be its admin.
      CORS_ALLOW_ORIGIN: http://127.0.0.1:3000;http://localhost:3000
      # By default each new container makes its own, which signs everyone out.
      WEBUI_SECRET_KEY: ${WEBUI_SECRET_KEY:?set it in .env, to any long random text}
      # Open WebUI reads the rest at its first start. After that, its admin settings decide.
      OPENAI_API_BASE_URL: http://preface:8484/v1
      OPENAI_API_KEY: &token ${WEBUI_TOKEN:?set it in .env, to any long random text}
      OPENAI_API_CONFIGS: >-
        {"0": {"enable": true, "headers":
        {"X-Preface-User": "{{USER_ID}}", "X-Preface-Conversation": "{{CHAT_ID}}", "X-Task": "{{TASK}}"}}}
      ENABLE_OLLAMA_API: "false"
    volumes: ["open-webui:/app/backend/data"]
    depends_on:
      preface: {condition: service_healthy}
    restart: unless-stopped

  preface:
    build: {context: ../.., dockerfile: deploy/Dockerfile}
    command: [serve, --config=/etc/preface/preface.yaml]
    ports: ["127.0.0.1:8485:8485"]
    environment:
      OPENAI_API_KEY: ${OPENAI_API_KEY:?set it in .env, to the provider's key}
      WEBUI_TOKEN: *token
      PREFACE_ADMIN_TOKEN: ${PREFACE_ADMIN_TOKEN:?set it in .env, to any long random text}
      PREFACE_POSTGRES: postgres://preface@postgres:5432/preface
      # Apart from the URL, so that it needs no escaping.
      PGPASSWORD: &password ${POSTGRES_PASSWORD:?set it in .env, to any long random text}
      PREFACE_REDIS: redis://redis:6379
    # A folder, since a mounted file is not updated when an editor replaces it.
    volumes: ["./config:/etc/preface:ro"]
    networks: [default, stores]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    mem_limit: 1g
    stop_grace_period: 30s
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
    restart: unless-stopped

  postgres:
    image: pgvector/pgvector:pg18
    environment:
      POSTGRES_USER: preface
      POSTGRES_PASSWORD: *password
    volumes: ["postgres:/var/lib/postgresql"]
    networks: [stores]
    healthcheck:
      # Over TCP, which is off while the image sets up a new database.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=preface]
      interval: 5s
      start_period: 60s
    restart: unless-stopped

  redis:
    image: redis:8
    command: [redis-server, --appendonly, "yes"]
    volumes: ["redis:/data"]
    networks: [stores]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s
    restart: unless-stopped

networks:
  # Open WebUI runs its users' tools, so it has no way to the stores.
  stores: {internal: true}

volumes:
  open-webui:
  postgres:
  redis:
