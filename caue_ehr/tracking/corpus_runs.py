"""The runs that MLflow has recorded for a corpus."""

import logging
from pathlib import Path

from caue_ehr.errors import CaueError
from caue_ehr.tracking.store import open_store, tracking_uri

logger = logging.getLogger(__name__)


def runs_of(corpus: Path) -> dict[Path, list[str]]:
    """Their ids, by the folder that each was written to. A deleted run counts, since it keeps its artifacts."""
    uri, found = tracking_uri(), dict[Path, list[str]]()
    if uri.startswith("sqlite:///") and not Path(uri.removeprefix("sqlite:///")).exists():
        return found
    from mlflow.entities import ViewType

    try:
        with open_store() as store:
            experiments = [own.experiment_id for own in store.client.search_experiments(ViewType.ALL)]
            page = None
            while page is None or page.token:
                token = None if page is None else page.token
                page = store.client.search_runs(experiments, "tags.folder != ''", ViewType.ALL, page_token=token)
                for run in page:
                    if Path(run.data.tags.get("corpus", "")).resolve() == corpus.resolve():
                        found.setdefault(Path(run.data.tags["folder"]).resolve(), []).append(run.info.run_id)
    except CaueError as error:
        logger.warning("%s\nRuns that only it knows of are not named.", error)
    return found
