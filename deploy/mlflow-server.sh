#!/usr/bin/env bash
# Serve MLflow's UI and API for the store under CAUE_HOME, on loopback. Options go to `mlflow server`.
set -euo pipefail
. "$(dirname "$0")/privacy.env"

home=${CAUE_HOME:-$PWD/caue-home}
mkdir -p "$home"
export MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false # With one worker, two processes in place of sixteen.
exec mlflow server --host 127.0.0.1 --workers 1 \
  --backend-store-uri "sqlite:///$home/mlflow.db" --artifacts-destination "$home/mlflow-artifacts" "$@"
