"""A run's folder, as `caue train`, `caue sweep` and `caue_ehr.fit` all write it."""

from pathlib import Path

import yaml

from caue_ehr.config.load import to_mapping
from caue_ehr.corpus.reader import Corpus, Map
from caue_ehr.embed.finishing import write_run
from caue_ehr.recipes.catalog import TrainConfig
from caue_ehr.recipes.preparation import PREPARED
from caue_ehr.storage.places import ArrowPlace
from caue_ehr.storage.run_manifest import CONFIG_FILE, RunManifest
from caue_ehr.storage.stage_times import stage
from caue_ehr.training.checkpoints import Checkpoints


def write_result(
    work: ArrowPlace,
    corpus: Corpus,
    config: TrainConfig,
    folder: Path,
    run_id: str | None,
    history: list[dict[str, float]] | None = None,
    map: Map = map,
) -> RunManifest:
    """A run's folder, from the latest checkpoint of the work. `history` takes the place of the checkpoint's."""
    checkpoint = Checkpoints(work).latest()
    with (work / PREPARED).opened() as prepared, stage("embedding"):
        model_fingerprint = write_run(prepared, checkpoint.weights if checkpoint else {}, corpus, config, folder, map)
    if checkpoint:
        checkpoint.save(folder / "checkpoint")
    settings = to_mapping(config)
    (folder / CONFIG_FILE).write_text(yaml.safe_dump(settings, sort_keys=False), encoding="utf-8")
    return RunManifest(
        name=config.name,
        corpus=corpus.record,
        config=settings,
        model_fingerprint=model_fingerprint,
        history=history or (checkpoint.history if checkpoint else []),
        mlflow_run_id=run_id,
    ).write(folder)
