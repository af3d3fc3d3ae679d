# Copy example.env to .env and fill it in. Then: docker compose up --detach --build
name: street2shop

x-service: &service
  restart: unless-stopped
  logging:
    driver: local  # This driver rotates its files.

x-host: &host
  <<: *service
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 20s
  env_file: .env
  environment:
    DATABASE_URL: postgresql://street2shop:${DATABASE_PASSWORD:?}@database:5432/street2shop
    REDIS_URL: redis://:${REDIS_PASSWORD:?}@redis:6379/0
    S3_URL: ${S3_URL:-http://street2shop:${STORE_PASSWORD}@store:8333/photos}
    S2S_HOSTS: ${S2S_HOST:?}
    S2S_BEHIND_TLS_PROXY: "1"
  volumes: ["cache:/cache"]
  depends_on:
    database: {condition: service_healthy}
    redis: {condition: service_healthy}
    store: {condition: service_healthy}

x-web: &web
  <<: *host
  command: [web, --listen=0.0.0.0, --processes=1, --metrics-port=9100]

services:
  proxy:
    <<: *service
    image: caddy:2
    ports: ["80:80", "443:443", "443:443/udp"]
    environment:
      S2S_HOST: ${S2S_HOST:?}
      S2S_WEB_HOSTS: web-1:8000 web-2:8000
    volumes: ["./Caddyfile:/etc/caddy/Caddyfile:ro", "certificates:/data"]

  web-1: *web
  web-2: *web

  worker:
    <<: *host
    command: [worker, --listen=0.0.0.0, --workers=2, --metrics-port=9100]
    cpu_shares: 32  # Searches take precedence, and process niceness has no effect between containers.

  database:
    <<: *service
    image: pgvector/pgvector:pg18
    command: [postgres, --jit=off, --log_error_verbosity=terse, --max_connections=200, --shared_buffers=1GB]
    shm_size: 1gb
    environment:
      POSTGRES_USER: street2shop
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?}
    volumes: ["database:/var/lib/postgresql"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=street2shop]
      interval: 5s
      start_period: 1m

  redis:
    <<: *service
    image: valkey/valkey:9
    command: [valkey-server, --save, "", --requirepass, "${REDIS_PASSWORD:?}"]
    healthcheck:
      test: [CMD-SHELL, "valkey-cli ping | grep -q NOAUTH"]
      interval: 5s

  store:
    <<: *service
    image: chrislusf/seaweedfs:4.18
    entrypoint: weed
    # Only the S3 port requires authentication, so the other ports bind to the loopback interface.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -master.peers=none
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
    environment:
      AWS_ACCESS_KEY_ID: street2shop
      AWS_SECRET_ACCESS_KEY: ${STORE_PASSWORD:?}
    volumes: ["photos:/data"]
    healthcheck:
      # The check also creates the bucket if it is missing.
      test:
        - CMD-SHELL
        - >-
          echo s3.bucket.list | weed shell -master=127.0.0.1:9333 | grep -q photos
          || { echo s3.bucket.create -name photos | weed shell -master=127.0.0.1:9333; false; }
      interval: 10s
      start_period: 1m

volumes:
  cache:
  certificates:
  database:
  photos:
