# Label Studio, Redis, the backend and a worker. docs/deployment.md shows the .env file that this needs.
x-popcat: &popcat
  # No `image`: Compose then names one for each service, and two builds at once cannot collide.
  build: .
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
    POPCAT_URL: http://backend.internal:9090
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
    # It has no password: only the backend and the worker are on its network.
    command: [redis-server, --save, "", --protected-mode, "no"]
    networks: [queue]

  backend:
    <<: *popcat
    networks:
      default:
        # Label Studio saves a webhook only if its host's name has a dot.
        aliases: [backend.internal]
      queue:
    # Ready to connect a project: both the backend and Label Studio listen.
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import socket; socket.create_connection(("backend.internal", 9090)); socket.create_connection(("label-studio", 8080))
      interval: 10s
      start_period: 5m

  worker:
    <<: *popcat
    command: [popcat-backend, worker]
    networks: [default, queue]

networks:
  queue:
    internal: true

volumes:
  label-studio:
  popcat:
