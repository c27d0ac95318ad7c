"""MLflow runs, artifacts and the served model."""
