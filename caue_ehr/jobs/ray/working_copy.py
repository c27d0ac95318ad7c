"""Keeps results out of the copy of the working directory that a submitted job runs in."""

import os
from pathlib import Path

from caue_ehr.errors import CaueError
from caue_ehr.storage.home import home


def refuse_temporary_copy(output: Path | str) -> None:
    """Refuse an output that Ray would delete.

    `ray job submit --working-dir` runs a job in a copy that Ray deletes, with all that was written there.
    """
    if "://" not in str(output) and _is_temporary(Path(output)):
        raise CaueError(
            f"{output}: lies in Ray's temporary copy of the working directory, and would be lost. "
            "Give absolute paths, or set CAUE_HOME in the job's runtime environment."
        )
    if _is_temporary(home()) and not os.environ.get("MLFLOW_TRACKING_URI"):
        raise CaueError(
            f"{home()}: the MLflow store would lie in Ray's temporary copy of the working directory, and be lost. "
            "Set CAUE_HOME or MLFLOW_TRACKING_URI in the job's runtime environment."
        )


def _is_temporary(path: Path) -> bool:
    return "/runtime_resources/working_dir_files/" in path.resolve().as_posix()
