"""The parts of the default recipe."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from caue_ehr.recipes.pooled.pooled_settings import PooledSettings
from caue_ehr.recipes.recipe import AdditiveEncoder, Recipe

if TYPE_CHECKING:
    from caue_ehr.concepts.vocabularies.vocabulary import Vocabulary
    from caue_ehr.features.lexicon import Lexicon
    from caue_ehr.features.ragged import Arrays
    from caue_ehr.features.training_set import TrainingSet
    from caue_ehr.training.steps import Batches, Share
    from caue_ehr.training.trainable import Trainable


class PooledRecipe(Recipe[PooledSettings]):
    settings = PooledSettings
    additive = True

    def prepare(self, training: TrainingSet, prepared: Path) -> tuple[Lexicon, Arrays]:
        from caue_ehr.recipes.pooled.pooled_preparation import prepare_pooled

        return prepare_pooled(training, self.config, prepared)

    def model(self, arrays: Arrays, folder: Path) -> Trainable:
        from caue_ehr.recipes.pooled.pooled_model import PooledModel

        return PooledModel(arrays["features"], self.config)

    def batches(self, prepared: Path, share: Share) -> Batches:
        from caue_ehr.recipes.pooled.pooled_batches import PooledBatches

        return PooledBatches(prepared, self.config, share)

    def encoder(self, lexicon: Lexicon, arrays: Arrays, folder: Path, vocabulary: Vocabulary | None) -> AdditiveEncoder:
        from caue_ehr.recipes.pooled.feature_counts import Hierarchy
        from caue_ehr.recipes.pooled.pooling import Pooling

        return Pooling(lexicon, Hierarchy(vocabulary if self.config.pooling.ancestors else None), arrays)
