"""Keep the libraries from contacting outside hosts. Apply this before importing any of them."""

import os

TELEMETRY_OFF = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled:",  # A head from `ray start` reports once even when disabled.
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "true",
}


def turn_off_telemetry() -> None:
    os.environ.update(TELEMETRY_OFF)
