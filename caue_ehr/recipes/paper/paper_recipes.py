"""The parts of CAUE-GRU and CAUE-BERT."""

from __future__ import annotations

from abc import abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING

from caue_ehr.recipes.paper.paper_settings import PaperSettings
from caue_ehr.recipes.recipe import Encoder, Recipe

if TYPE_CHECKING:
    from caue_ehr.concepts.vocabularies.vocabulary import Vocabulary
    from caue_ehr.features.lexicon import Lexicon
    from caue_ehr.features.ragged import Arrays
    from caue_ehr.features.training_set import TrainingSet
    from caue_ehr.recipes.paper.coding import Pieces
    from caue_ehr.recipes.paper.paper_model import PaperModel
    from caue_ehr.training.optimizers import Optimizers
    from caue_ehr.training.steps import Batches, Share
    from caue_ehr.training.trainable import Trainable


class PaperRecipe(Recipe[PaperSettings]):
    settings = PaperSettings

    @abstractmethod
    def model(self, arrays: Arrays, folder: Path) -> PaperModel: ...

    @abstractmethod
    def pieces(self, lexicon: Lexicon, folder: Path) -> Pieces:
        """How the saved model turns words into ids."""

    def batches(self, prepared: Path, share: Share) -> Batches:
        from caue_ehr.recipes.paper.snippet_batches import SnippetBatches

        return SnippetBatches(prepared, self.config, share)

    def finish(self, prepared: Path, arrays: Arrays) -> Arrays:
        from caue_ehr.recipes.paper.new_patients import fitting_arrays

        return arrays | fitting_arrays(prepared, self.config, self.model(arrays, prepared / "model"))

    def encoder(self, lexicon: Lexicon, arrays: Arrays, folder: Path, vocabulary: Vocabulary | None) -> Encoder:
        from caue_ehr.recipes.paper.new_patients import Fitting, FrozenEncoder

        frozen = FrozenEncoder(self.model(arrays, folder), folder)
        return Fitting(self.config, lexicon, arrays, frozen, self.pieces(lexicon, folder))


class GruRecipe(PaperRecipe):
    unread = "bert mask_weight"

    def prepare(self, training: TrainingSet, prepared: Path) -> tuple[Lexicon, Arrays]:
        from caue_ehr.recipes.paper.paper_preparation import prepare_gru

        return prepare_gru(training, self.config, prepared)

    def model(self, arrays: Arrays, folder: Path) -> PaperModel:
        import torch

        from caue_ehr.recipes.paper.gru import SnippetGRU
        from caue_ehr.recipes.paper.paper_model import PaperModel

        words, patients, concepts = (
            torch.empty(arrays[name].shape) for name in ("encoder.words.weight", "patients.vectors", "concepts.vectors")
        )
        return PaperModel(SnippetGRU(words, self.config.dimensions), patients, concepts, self.config).with_weights(
            arrays
        )

    def optimizers(self, model: Trainable) -> Optimizers:
        from torch.optim import RMSprop

        from caue_ehr.training.optimizers import Optimizers

        return Optimizers(model, RMSprop(model.parameters(), self.config.learning_rate), row_decay=0.99)

    def pieces(self, lexicon: Lexicon, folder: Path) -> Pieces:
        from caue_ehr.recipes.paper.coding import WholeWords

        return WholeWords(lexicon.words)


class BertRecipe(PaperRecipe):
    def check(self) -> None:
        from caue_ehr.recipes.paper.pretrained import require_bert

        require_bert(self.config.bert.model)

    def prepare(self, training: TrainingSet, prepared: Path) -> tuple[Lexicon, Arrays]:
        from caue_ehr.recipes.paper.paper_preparation import prepare_bert

        return prepare_bert(training, self.config, prepared)

    def model(self, arrays: Arrays, folder: Path) -> PaperModel:
        import torch

        from caue_ehr.recipes.paper.bert import SnippetBert
        from caue_ehr.recipes.paper.paper_model import PaperModel
        from caue_ehr.recipes.paper.pretrained import empty_bert

        bert = SnippetBert(empty_bert(folder / "bert"), self.config.dimensions, self.config.bert.mixed_precision)
        return PaperModel(bert, torch.empty(arrays["patients.vectors"].shape), None, self.config).with_weights(arrays)

    def optimizers(self, model: Trainable) -> Optimizers:
        """AdamW, and RMSprop for the table of patients.

        Under AdamW, a row that is touched once drifts on by its momentum. RMSprop with AdamW's decay moves it
        as far at once, without a pass over all patients at every step.
        """
        from torch.optim import AdamW

        from caue_ehr.training.optimizers import Optimizers

        return Optimizers(model, AdamW(model.parameters(), self.config.learning_rate, fused=True), row_decay=0.999)

    def pieces(self, lexicon: Lexicon, folder: Path) -> Pieces:
        from caue_ehr.recipes.paper.coding import WordPieces
        from caue_ehr.recipes.paper.pretrained import saved_tokenizer

        return WordPieces(saved_tokenizer(folder / "bert"))
