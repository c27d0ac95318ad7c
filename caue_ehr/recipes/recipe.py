"""What a recipe provides. Its methods import what they need, so that embedding loads no training code."""

from __future__ import annotations

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Generic, Protocol, TypeVar

from caue_ehr.config.train import CommonSettings

if TYPE_CHECKING:
    from caue_ehr.concepts.vocabularies.vocabulary import Vocabulary
    from caue_ehr.features.content import Content
    from caue_ehr.features.lexicon import Lexicon
    from caue_ehr.features.ragged import Arrays, Floats, Ints
    from caue_ehr.features.training_set import TrainingSet
    from caue_ehr.training.optimizers import Optimizers
    from caue_ehr.training.steps import Batches, Share
    from caue_ehr.training.trainable import Trainable

START = "start.npz"
"""In the prepared folder: the starting weights, and what the saved model needs beside them."""

S = TypeVar("S", bound=CommonSettings)


class Encoder(Protocol):
    def vectors(self, content: Content) -> Floats:
        """A row for each patient, of NaN where the model knows nothing in the notes."""


class Shares(Protocol):
    """A vector for each group of tokens and mentions. There are too many to compute them all."""

    def of(self, parts: Ints) -> Floats: ...

    def along(self, direction_D: Floats) -> Floats:
        """Every group's product with this vector."""


class AdditiveEncoder(Encoder, Protocol):
    """An encoder whose vector is a sum over the text, so that a search can give exact reasons."""

    def shares(self, content: Content, token_part: Ints, mention_part: Ints, part_patient: Ints) -> Shares:
        """A patient's groups follow each other, and add up to its vector.

        Any places beyond `dimensions` belong to no group, and are left at 0.
        """


class Recipe(ABC, Generic[S]):
    """`prepared` is the folder that `prepare` filled. `folder` is the saved model's, at first `prepared/model`."""

    settings: ClassVar[type[CommonSettings]] = CommonSettings
    """With the fields that this recipe adds to `caue train`."""
    unread: ClassVar[str] = ""
    """The keys among those that it has no use for."""
    additive: ClassVar[bool] = False
    """Whether `encoder` returns an `AdditiveEncoder`."""

    def __init__(self, config: S) -> None:
        self.config = config

    @property
    def embeds_with_torch(self) -> bool:
        """Whether embedding gains from a GPU."""
        return True

    def check(self) -> None:
        """Refuse, before any work starts, if something that the settings name is missing."""

    @abstractmethod
    def prepare(self, training: TrainingSet, prepared: Path) -> tuple[Lexicon, Arrays]:
        """Write what the batches read. Return the words and concepts that the model knows, and its starting weights."""

    @abstractmethod
    def model(self, arrays: Arrays, folder: Path) -> Trainable:
        """The network, with these weights."""

    @abstractmethod
    def batches(self, prepared: Path, share: Share) -> Batches:
        """One worker's share of each epoch's batches."""

    def optimizers(self, model: Trainable) -> Optimizers:
        from caue_ehr.training.optimizers import adam

        return adam(model, self.config.learning_rate)

    def finish(self, prepared: Path, arrays: Arrays) -> Arrays:
        """The arrays to save, given the trained weights."""
        return arrays

    def size(self, arrays: Arrays) -> int:
        """How many numbers a patient's vector has."""
        return self.config.dimensions

    @abstractmethod
    def encoder(self, lexicon: Lexicon, arrays: Arrays, folder: Path, vocabulary: Vocabulary | None) -> Encoder:
        """What turns notes into vectors. There is no vocabulary where the concepts came from MetaMap."""
