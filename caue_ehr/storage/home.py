"""The folder under which every default path lies."""

import os
from pathlib import Path


def home() -> Path:
    return Path(os.environ.get("CAUE_HOME") or "caue-home").absolute()
