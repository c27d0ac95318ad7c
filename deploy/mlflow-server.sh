#!/usr/bin/env bash
# Serve MLflow's UI and API for the store under CAUE_HOME, on loopback. Options go to `mlflow server`.
exec caue ui "$@"
