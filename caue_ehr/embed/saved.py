"""A trained model with all that it needs to read notes: its settings, its boilerplate and its tagger."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from caue_ehr import storage
from caue_ehr.concepts.tagger import Tagger
from caue_ehr.config.build import BuildConfig
from caue_ehr.config.load import from_mapping, to_mapping
from caue_ehr.config.train import TrainConfig
from caue_ehr.corpus.annotate import annotate
from caue_ehr.corpus.reader import AnnotatedNotes
from caue_ehr.embed.pooled import Pooling
from caue_ehr.embeddings import Embeddings
from caue_ehr.errors import CaueError
from caue_ehr.train.content import Content, hashes
from caue_ehr.train.lexicon import Lexicon
from caue_ehr.train.pooled.features import Hierarchy
from caue_ehr.train.ragged import Floats
from caue_ehr.train.reading import Reading

WEIGHTS = "weights.safetensors"


class Encoder(Protocol):
    def vectors(self, content: Content) -> Floats:
        """A row for each patient, of NaN where the model knows nothing in the notes."""


@dataclass(frozen=True)
class SavedModel:
    folder: Path
    """Holds the lexicon and, for BERT, the architecture and tokenizer."""
    config: TrainConfig
    build: BuildConfig
    """The settings of the corpus that the model was trained on."""
    tagger: Tagger | None
    """None if the concepts came from MetaMap."""
    arrays: dict[str, NDArray[Any]]
    fingerprint: str

    @classmethod
    def load(cls, run: Path) -> "SavedModel":
        folder = run / "model"
        if not folder.is_dir():
            storage.read_manifest(run, "run")
            raise CaueError(f"{run}: holds no model. Only runs from `caue train` can embed new notes.")
        manifest = storage.read_manifest(folder, "model")
        try:
            arrays = load_file(folder / WEIGHTS)
        except (OSError, SafetensorError) as error:
            raise CaueError(f"{folder / WEIGHTS}: missing or damaged ({error}).") from None
        tagger = Tagger.load(run / "tagger") if manifest["tagger_fingerprint"] else None
        if tagger and tagger.fingerprint != manifest["tagger_fingerprint"]:
            raise CaueError(f"{run / 'tagger'}: is not the tagger that this model was trained with.")
        config = from_mapping(TrainConfig, manifest["config"], str(folder))
        build = from_mapping(BuildConfig, manifest["corpus_settings"], str(folder))
        return cls(folder, config, build, tagger, arrays, manifest["fingerprint"])

    def save_weights(self, folder: Path) -> None:
        """Complete a copy of `self.folder`."""
        save_file({name: np.ascontiguousarray(array) for name, array in self.arrays.items()}, folder / WEIGHTS)
        about = {
            "fingerprint": self.fingerprint,
            "tagger_fingerprint": self.tagger and self.tagger.fingerprint,
            "config": to_mapping(self.config),
            "corpus_settings": to_mapping(self.build),
        }
        storage.write_manifest(folder, "model", about)

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon.load(self.folder)

    @cached_property
    def encoder(self) -> Encoder:
        if self.config.encoder == "pooled":
            vocabulary = self.tagger.vocabulary if self.tagger and self.config.pooling.ancestors else None
            return Pooling(self.lexicon, Hierarchy(vocabulary), self.arrays)
        from caue_ehr.embed.fitting import Fitting  # It imports torch, which the default recipe does without.

        return Fitting(self.config, self.lexicon, self.arrays, self.folder)

    def annotate(self, notes: pa.Table) -> AnnotatedNotes:
        """Raw notes (`schema.RAW_NOTES`), cleaned and tagged as the training corpus was."""
        if self.tagger is None:
            raise CaueError(
                f"{self.folder.parent}: was trained on MetaMap's concepts, so new notes need MetaMap's output too. "
                "Build a corpus with --metamap, and embed it with `caue embed --corpus`."
            )
        return annotate(notes, self.build.text, self.tagger).sorted()

    def read(self, annotated: AnnotatedNotes) -> Content:
        return Reading(self.config, self.arrays["boilerplate"])(annotated)

    def embeddings(
        self, shards: Iterable[AnnotatedNotes], subjects: Mapping[str, str], corpus_fingerprint: str | None = None
    ) -> Embeddings:
        """Sorted by patient. `subjects` gives the person of every patient in the shards."""
        rows = {patient: row for row, patient in enumerate(sorted(subjects))}
        vectors = np.full((len(rows), self.config.dimensions), np.nan, np.float32)
        for content in map(self.read, shards):
            vectors[[rows[patient] for patient in content.patient_ids]] = self.encoder.vectors(content)
        known = ~np.isnan(vectors[:, 0])
        patient_ids = [patient for patient, row in rows.items() if known[row]]
        return Embeddings(
            patient_ids,
            vectors if known.all() else vectors[known],
            self.config.name,
            self.fingerprint,
            corpus_fingerprint,
            trained_on=np.isin(hashes(subjects[patient] for patient in patient_ids), self.arrays["subjects"]),
            skipped=[patient for patient, row in rows.items() if not known[row]],
        )


def fingerprint_of(arrays: Mapping[str, NDArray[Any]]) -> str:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(np.ascontiguousarray(arrays[name]).data)
    return digest.hexdigest()[:16]
