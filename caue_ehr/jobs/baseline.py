"""The baseline job: a corpus in, a run's folder and an MLflow run out."""

import logging
from pathlib import Path
from typing import Any

from caue_ehr.baselines.fit import fit_baseline
from caue_ehr.config.baseline import BaselineConfig
from caue_ehr.config.load import to_mapping
from caue_ehr.corpus.reader import Corpus
from caue_ehr.embeddings import EMBEDDINGS, write_embeddings
from caue_ehr.jobs.outputs import refuse_temporary_copy
from caue_ehr.jobs.resume import corpus_record
from caue_ehr.storage import new_folder, read_manifest, write_manifest
from caue_ehr.tracking.runs import log_run

logger = logging.getLogger(__name__)


def run_baseline(
    name: str, corpus: Path, output: Path, config: BaselineConfig, overwrite: bool = False, track: bool = True
) -> dict[str, Any]:
    """Fit a baseline and return the run's manifest. Without `track`, the caller records the run in MLflow."""
    refuse_temporary_copy(output)
    source = Corpus(corpus)
    with new_folder(output, "run", overwrite) as folder:
        logger.info("Fitting %s.", name)
        embeddings = fit_baseline(name, source, config)
        if embeddings.skipped:
            logger.warning("%d patients get no vector: %s knows none of their words.", len(embeddings.skipped), name)
        write_embeddings(embeddings, folder / EMBEDDINGS)
        manifest: dict[str, Any] = {
            "name": name,
            "corpus": corpus_record(source),
            "config": to_mapping(config),
            "model_fingerprint": embeddings.model_fingerprint,
            "history": [],
            "mlflow_run_id": None,
        }
        write_manifest(folder, "run", manifest)
    if track:
        log_run(output)
    return read_manifest(output, "run")
