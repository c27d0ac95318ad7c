"""What was made from a corpus before people were removed from it, and so still derives from their notes."""

from contextlib import suppress
from pathlib import Path

from caue_ehr.corpus.register import Register
from caue_ehr.errors import CaueError
from caue_ehr.storage.embeddings import stored_patients
from caue_ehr.storage.home import home
from caue_ehr.storage.places import MANIFEST
from caue_ehr.storage.run_manifest import RunManifest
from caue_ehr.tracking.corpus_runs import runs_of


def holds_removed(run: Path) -> bool:
    register = Register.behind(RunManifest.read(run).corpus)
    return register.has_removals and bool(register.had_patients(stored_patients(run)).any())


def outdated_by_removal(corpus: Path) -> list[str]:
    """Runs that MLflow knows, or that lie beside the corpus or in CAUE_HOME, each with its copies in MLflow."""
    recorded = runs_of(corpus)
    near = (path.parent for folder in (corpus.parent, home() / "runs") for path in folder.glob(f"*/{MANIFEST}"))
    lines = []
    for folder in sorted({own.resolve() for own in (*near, *recorded)}):
        copies = "".join(f", MLflow run {run_id}" for run_id in recorded.get(folder, ()))
        if not (folder / MANIFEST).exists():
            lines.append(f"{folder} (no longer there){copies}")
        with suppress(CaueError):  # Most folders beside a corpus are no runs.
            is_own = Path(RunManifest.read(folder).corpus.path).resolve() == corpus.resolve()
            if is_own and holds_removed(folder):
                lines.append(f"{folder}{copies}")
    return lines
