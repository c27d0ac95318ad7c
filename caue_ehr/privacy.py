"""Keep the libraries from contacting outside hosts. Apply this before importing any of them."""

import os
import re
import site
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

TELEMETRY_OFF = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled:",  # A head from `ray start` reports once even when disabled.
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",  # Otherwise MLflow may fetch a list of language models from GitHub.
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "true",
}

_LOOPBACK_INTERFACE = "lo0" if sys.platform == "darwin" else "lo"
LOOPBACK = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Despite its name it binds Ray to loopback on Linux too.
    "GLOO_SOCKET_IFNAME": _LOOPBACK_INTERFACE,
    "NCCL_SOCKET_IFNAME": _LOOPBACK_INTERFACE,
}

IN_REAL_HOME = (".aws", ".azure", ".config", ".databrickscfg", ".mlflow", ".netrc")
"""Where the clients of object storage and of MLflow look for their settings, credentials and cached logins."""


def turn_off_telemetry() -> None:
    os.environ.update(TELEMETRY_OFF)


def private_ray_home(folder: Path) -> dict[str, str]:
    """Make `folder` the home of a Ray head, and return the environment to start the head in.

    The head asks the cloud metadata addresses where it runs, even with usage statistics off, unless its home holds
    a cluster config. Its workers inherit that home, so what they need from the real one is linked or named.
    """
    (folder / "ray_bootstrap_config.yaml").write_text("{}\n", encoding="utf-8")
    for name in IN_REAL_HOME:
        if (Path.home() / name).exists():
            (folder / name).symlink_to(Path.home() / name)
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    in_real_home = {"HF_HOME": cache / "huggingface", "PYTHONUSERBASE": site.getuserbase()}
    return {name: os.environ.get(name) or str(path) for name, path in in_real_home.items()} | {"HOME": str(folder)}


@contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    """Set variables for this block and for the processes that it starts."""
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def without_password(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)
