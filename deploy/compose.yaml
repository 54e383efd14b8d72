# From the repository's root, with .env there: docker compose -f deploy/compose.yaml up -d
name: kithbot

services:
  bot:
    image: kithbot
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    env_file: ../.env
    # These win over .env, whose values may be meant for the host.
    environment:
      KITHBOT_HOME: /data
      KITHBOT_HTTP: 0.0.0.0:8642
    ports:
      - 127.0.0.1:8642:8642
    volumes:
      - data:/data
    restart: unless-stopped
    stop_grace_period: 20s
    # Reaps what MCP servers leave behind.
    init: true
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true
    logging:
      driver: local

volumes:
  data:
