# Label Studio, Redis, the backend and a worker. docs/deployment.md shows the .env file that this needs.
x-popcat: &popcat
  build: .
  image: popcat
  init: true
  restart: unless-stopped
  depends_on: [label-studio, redis]
  volumes: [popcat:/data]
  environment:
    LABEL_STUDIO_URL: http://label-studio:8080
    LABEL_STUDIO_API_KEY: ${LABEL_STUDIO_API_KEY:?Set it in .env to 40 random hex digits}
    BASIC_AUTH_USER: popcat
    BASIC_AUTH_PASS: ${BASIC_AUTH_PASS:?Set it in .env}
    REDIS_URL: redis://redis:6379
    POPCAT_ALLOWED_HOSTS: ${POPCAT_ALLOWED_HOSTS:-}

services:
  label-studio:
    image: heartexlabs/label-studio:1.23.2
    restart: unless-stopped
    ports: ["127.0.0.1:8080:8080"]
    volumes: [label-studio:/label-studio/data]
    environment:
      LABEL_STUDIO_USERNAME: ${LABEL_STUDIO_USERNAME:?Set it in .env to an email address}
      LABEL_STUDIO_PASSWORD: ${LABEL_STUDIO_PASSWORD:?Set it in .env}
      LABEL_STUDIO_USER_TOKEN: ${LABEL_STUDIO_API_KEY:?Set it in .env to 40 random hex digits}
      LABEL_STUDIO_ENABLE_LEGACY_API_TOKEN: "true"
      LABEL_STUDIO_DISABLE_SIGNUP_WITHOUT_LINK: "true"
      # Both are needed to reach a backend on Docker's network.
      ML_BLOCK_LOCAL_IP: "false"
      SSRF_PROTECTION_ENABLED: "false"
      COLLECT_ANALYTICS: "false"
      LATEST_VERSION_CHECK: "false"
      SENTRY_DSN: ""
      FRONTEND_SENTRY_DSN: ""

  redis:
    image: redis:7-alpine
    user: redis
    restart: unless-stopped
    command: [redis-server, --save, ""]
    networks: [queue]

  backend:
    <<: *popcat
    networks: [default, queue]

  worker:
    <<: *popcat
    command: [popcat-backend, worker]
    networks: [default, queue]
    stop_grace_period: 30s

networks:
  queue:
    internal: true

volumes:
  label-studio:
  popcat:
