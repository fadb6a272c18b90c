# docker compose -f docker-compose.yml -f docker-compose.gpu.yml up
services:
  worker:
    image: popcat-gpu
    build:
      context: .
      args:
        TORCH_BACKEND: ""
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: 1, capabilities: [gpu] }
