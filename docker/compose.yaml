name: ucap

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

x-settings: &settings
  UCAP_BASE_URL: ${UCAP_BASE_URL:?set it in .env}
  UCAP_EMAIL_URL: ${UCAP_EMAIL_URL:?set it in .env}
  UCAP_SECRET_KEY: ${UCAP_SECRET_KEY:?set it in .env}
  UCAP_DATABASE_URL: postgresql://ucap:${POSTGRES_PASSWORD:?set it in .env}@postgresql:5432/ucap
  UCAP_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
  # Only the proxy has a published port, and it replaces the forwarded headers.
  UCAP_TRUSTED_PROXIES: 10.0.0.0/8,172.16.0.0/12,192.168.0.0/16

x-portal: &portal
  <<: *service
  build:
    context: ..
    dockerfile: docker/Dockerfile
  env_file: .env
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  stop_grace_period: 30s
  depends_on:
    postgresql: {condition: service_healthy}
    redis: {condition: service_healthy}

x-node: &node
  <<: *portal
  command: [ucap-portal, serve, --bind, "0.0.0.0:8000", --processes, "2"]
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz', timeout=8)"]
    interval: 10s
    timeout: 10s
    start_period: 2m

services:
  proxy:
    <<: *service
    image: nginx:stable-alpine
    command: [nginx, -p, /tmp, -c, /etc/ucap/nginx.conf]
    # Docker would relay IPv6 from an address of its own, and all those clients would share one rate limit.
    ports: ["0.0.0.0:443:443"]
    volumes:
      - ./nginx.conf:/etc/ucap/nginx.conf:ro
      - ./tls:/etc/ucap/tls:ro
    # Buffered bodies and answers stay in memory.
    read_only: true
    tmpfs: ["/tmp:size=1g"]
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "443"]
      interval: 10s
    depends_on: [web, fleet]

  web:
    <<: *node
    environment:
      <<: *settings
      UCAP_SERVES: site

  fleet:
    <<: *node
    environment:
      <<: *settings
      UCAP_SERVES: fleet

  worker:
    <<: *portal
    command: [ucap-portal, worker]
    environment: *settings
    healthcheck:
      test: [CMD, ucap-portal, heartbeat]
      interval: 30s
      timeout: 20s
      start_period: 2m

  # For crawlers. It starts only when named, since its token comes from the running portal.
  signing-proxy:
    <<: *portal
    profiles: [crawlers]
    command: [ucap, proxy, --listen, "0.0.0.0:8080"]
    # It gets none of the portal's secrets, and its clients cannot reach the database's network.
    env_file: [{path: signing-proxy.env, required: false}]
    environment:
      UCAP_PORTAL_URL: ${UCAP_BASE_URL:?set it in .env}
    networks: [crawlers]
    depends_on:
      fleet: {condition: service_healthy}
      proxy: {condition: service_healthy}
    volumes:
      - signing-proxy:/home/ucap  # The CA and the spool.
    stop_grace_period: 60s
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/healthz', timeout=8)"]
      interval: 10s
      timeout: 10s
      start_period: 1m

  postgresql:
    <<: *service
    image: postgres:15
    command: [postgres, -c, max_connections=200, -c, shared_buffers=512MB, -c, log_error_verbosity=terse]
    environment:
      POSTGRES_USER: ucap
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      PGUSER: ucap
    shm_size: 256m
    volumes:
      - postgresql:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 5s
      start_period: 1m

  redis:
    <<: *service
    image: redis:7
    # Nothing in it needs to outlive it.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep PONG"]
      interval: 5s

networks:
  crawlers:

volumes:
  postgresql:
  signing-proxy:
