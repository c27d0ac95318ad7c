# Ray, Spark and MLflow on one Docker host. With CAUE_INPUT and RAY_AUTH_TOKEN set, in this folder:
#   docker compose build
#   docker compose up --detach
#   docker compose exec spark-master spark-submit --master spark://spark-master:7077 etl/build_corpus.py
#   docker compose exec ray-head ray job submit -- train/caue.py --set cluster.workers=2
# The image holds the privacy settings, and the network `cluster` has no route to the outside.
name: caue

x-node: &node
  image: caue-ehr
  pull_policy: never # The name is this host's own, and not one to look for on Docker Hub.
  init: true
  shm_size: 1gb
  networks: [cluster]
  volumes:
    - data:/data
    - ${CAUE_INPUT:?set it to the folder that holds your notes}:/input:ro
  environment:
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set it to a long random string}
    MLFLOW_TRACKING_URI: http://mlflow:5000
    MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"

services:
  mlflow:
    <<: *node
    build: # For all services. Several builds of one tag at the same time fail.
      context: ..
      dockerfile: deploy/Dockerfile
    command: >-
      mlflow server --host 0.0.0.0 --port 5000 --workers 1
      --allowed-hosts mlflow:5000,localhost:5000,127.0.0.1:5000
      --backend-store-uri sqlite:////data/mlflow.db --artifacts-destination /data/mlflow-artifacts
    networks: [cluster, host-side] # Docker publishes no port from an internal network.
    ports: ["127.0.0.1:5000:5000"]
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:5000/health"]
      interval: 5s
      retries: 24

  ray-head:
    <<: *node
    command: deploy/ray-start.sh --head --block --num-cpus 0 --object-store-memory 900000000
    depends_on:
      mlflow: {condition: service_healthy}

  ray-worker:
    <<: *node
    command: deploy/ray-start.sh --address ray-head:6379 --block --object-store-memory 900000000
    depends_on: [ray-head]
    restart: on-failure
    cpus: ${CAUE_WORKER_CPUS:-2}
    deploy: {replicas: 2}

  spark-master:
    <<: *node
    command: spark-class org.apache.spark.deploy.master.Master --host spark-master

  spark-worker:
    <<: *node
    command: spark-class org.apache.spark.deploy.worker.Worker --work-dir /tmp/spark spark://spark-master:7077
    depends_on: [spark-master]
    cpus: ${CAUE_WORKER_CPUS:-2}
    deploy: {replicas: 2}

networks:
  cluster: {internal: true}
  host-side: {}

volumes:
  data: {}
