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
    unread = "words.vectors words.size concepts.negatives concepts.per_snippet"
    additive = True

    def check(self) -> None:
        if name := self.config.pooling.sentence_model:
            from caue_ehr.recipes.sentence_models import load_sentence_model

            load_sentence_model(name, "pooling.sentence_model")

    def prepare(self, training: TrainingSet, prepared: Path) -> tuple[Lexicon, Arrays]:
        from caue_ehr.recipes.pooled.pooled_preparation import prepare_pooled

        lexicon, arrays = prepare_pooled(training, self.config, prepared)
        if name := self.config.pooling.sentence_model:
            from caue_ehr.recipes.pooled.sentence_view import keep_sentence_model

            arrays["sentence_probe"] = keep_sentence_model(name, prepared / "model")
        return lexicon, arrays

    @property
    def embeds_with_torch(self) -> bool:
        return bool(self.config.pooling.sentence_model)

    def size(self, arrays: Arrays) -> int:
        return self.config.dimensions + len(arrays.get("sentence_probe", ()))

    def model(self, arrays: Arrays, folder: Path) -> Trainable:
        from caue_ehr.recipes.pooled.pooled_model import PooledModel

        return PooledModel(arrays, self.config)

    def batches(self, prepared: Path, share: Share) -> Batches:
        from caue_ehr.recipes.pooled.pooled_batches import PooledBatches

        return PooledBatches(prepared, self.config, share)

    def encoder(self, lexicon: Lexicon, arrays: Arrays, folder: Path, vocabulary: Vocabulary | None) -> AdditiveEncoder:
        from caue_ehr.recipes.pooled.feature_counts import Hierarchy
        from caue_ehr.recipes.pooled.pooling import Pooling

        own = Pooling(lexicon, Hierarchy(vocabulary if self.config.pooling.ancestors else None), arrays)
        if "sentence_probe" not in arrays:
            return own
        from caue_ehr.recipes.pooled.sentence_view import WithSentenceView

        return WithSentenceView(own, folder, len(arrays["sentence_probe"]), self.config.pooling.sentence_share)
