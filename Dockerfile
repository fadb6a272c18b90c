FROM python:3.11-slim

# "cpu" keeps the image small; docker-compose.gpu.yml asks for the CUDA build of torch.
ARG TORCH_BACKEND=cpu

RUN apt-get update && apt-get install -y --no-install-recommends redis-server && rm -rf /var/lib/apt/lists/*
RUN pip install --no-cache-dir uv

WORKDIR /app
COPY pyproject.toml README.md ./
COPY popcat popcat
COPY backend backend
RUN uv venv /opt/popcat \
    && uv pip install --no-cache --compile-bytecode --python /opt/popcat ${TORCH_BACKEND:+--torch-backend $TORCH_BACKEND} .

RUN useradd --create-home --uid 1000 popcat && install -d -o popcat /data
USER popcat
ENV PATH=/opt/popcat/bin:$PATH POPCAT_DATA_DIR=/data HF_HOME=/data/weights
VOLUME /data
EXPOSE 9090
CMD ["popcat-backend", "serve", "--host", "0.0.0.0"]
