"""From a corpus to what the loop reads: arrays on disk, and the model's starting weights."""

import logging
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from caue_ehr.corpus.reader import Corpus, Map
from caue_ehr.errors import CaueError
from caue_ehr.features.rules import RULES
from caue_ehr.features.training_set import TrainingSet
from caue_ehr.recipes.catalog import TrainConfig, recipe_for
from caue_ehr.recipes.recipe import START
from caue_ehr.storage.manifests import Manifest
from caue_ehr.storage.places import ArrowPlace

PREPARED = "prepared"

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class PreparedManifest(Manifest):
    CHECKSUMS = False

    kind: str = "prepared"


def prepare_once(corpus: Corpus, config: TrainConfig, work: ArrowPlace, map: Map = map) -> None:
    """Fill `work/prepared`, unless it is whole. The first release marked that with prepared.json."""
    place = work / PREPARED
    with suppress(CaueError):
        if "prepared.json" in place.names() or PreparedManifest.check(place):
            return
    with place.filled() as folder:
        prepare(corpus, config, folder, map)


def prepare(corpus: Corpus, config: TrainConfig, folder: Path, map: Map = map) -> None:
    """`folder/model` is the start of the saved model."""
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "model").mkdir(parents=True)
    training = TrainingSet(corpus, config, map)
    lexicon, arrays = recipe_for(config).prepare(training, folder)
    lexicon.save(folder / "model")
    arrays |= {"boilerplate": training.reader.boilerplate, "rules": np.array([RULES])}
    np.savez(folder / START, allow_pickle=False, **arrays)

    counts = {
        "patients": len(training.patient_ids),
        "words": len(lexicon.words),
        "concepts": len(lexicon.concepts),
        "boilerplate sentences": len(training.reader.boilerplate),
    }
    logger.info("Training on %s.", ", ".join(f"{count:,} {name}" for name, count in counts.items() if count))
    PreparedManifest().write(folder)
