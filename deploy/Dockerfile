# One image for Ray, Spark and MLflow. From the top of a checkout:
#   docker build -f deploy/Dockerfile -t caue-ehr .
# On Linux torch comes from PyPI with CUDA, so the same image serves GPU nodes.
FROM python:3.11-slim-bookworm

# KubeRay's health probes call wget, and Spark's scripts call ps.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends openjdk-17-jre-headless procps wget \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /app
COPY . .
RUN pip install --no-cache-dir ".[bert]" --constraint constraints.txt \
    && CAUE_HOME=/usr/local/share/caue-ehr python -c "from caue_ehr.concepts.tagger import Tagger; Tagger.compile()"

# Ray's head probes cloud metadata addresses unless its home holds a cluster config.
RUN useradd --create-home --uid 1000 caue \
    && echo '{}' > /home/caue/ray_bootstrap_config.yaml \
    && install --directory --owner caue /data
USER 1000

ENV HOME=/home/caue \
    CAUE_HOME=/data \
    HF_HOME=/data/huggingface \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=disabled: \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI= \
    HF_HUB_DISABLE_TELEMETRY=1 \
    DO_NOT_TRACK=true

CMD ["caue", "--help"]
