"""The baseline job: a corpus in, a run's folder and an MLflow run out."""

import logging
from pathlib import Path

from caue_ehr.config.load import to_mapping
from caue_ehr.corpus.reader import Corpus
from caue_ehr.jobs.ray.working_copy import refuse_temporary_copy
from caue_ehr.recipes.baselines.baseline_settings import BaselineConfig
from caue_ehr.recipes.baselines.by_name import fit_baseline
from caue_ehr.storage.embeddings import EMBEDDINGS, write_embeddings
from caue_ehr.storage.outputs import FolderOutput
from caue_ehr.storage.places import LocalPlace
from caue_ehr.storage.run_manifest import RunManifest
from caue_ehr.tracking.runs import log_run

logger = logging.getLogger(__name__)


def run_baseline(
    name: str, corpus: Path, output: Path, config: BaselineConfig, overwrite: bool = False, track: bool = True
) -> RunManifest:
    """Fit a baseline and return the run's manifest. Without `track`, the caller records the run in MLflow."""
    refuse_temporary_copy(output)
    source = Corpus(corpus)
    with FolderOutput(
        LocalPlace.at(output), RunManifest, overwrite, [corpus, *config.input_paths()]
    ).staged() as result:
        logger.info("Fitting %s.", name)
        embeddings = fit_baseline(name, source, config)
        if embeddings.skipped:
            logger.warning("%d patients get no vector: %s knows none of their words.", len(embeddings.skipped), name)
        write_embeddings(embeddings, result.local / EMBEDDINGS)
        RunManifest(
            name=name, corpus=source.record, config=to_mapping(config), model_fingerprint=embeddings.model_fingerprint
        ).write(result)
    if track:
        log_run(output)
    return RunManifest.read(output)
