"""A trained model with all that it needs to read notes: its settings, its boilerplate and its tagger."""

import hashlib
import shutil
import weakref
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from caue_ehr.concepts.annotate import annotate
from caue_ehr.concepts.tagger import Tagger
from caue_ehr.config.build import BuildConfig
from caue_ehr.config.train import CommonSettings
from caue_ehr.corpus.reader import AnnotatedNotes
from caue_ehr.corpus.register import Register
from caue_ehr.embed.trained_people import were_trained_on
from caue_ehr.errors import CaueError
from caue_ehr.features.content import Content
from caue_ehr.features.lexicon import Lexicon
from caue_ehr.features.ragged import Floats
from caue_ehr.features.rules import RULES, rules_of
from caue_ehr.features.training_set import ContentReader
from caue_ehr.recipes.catalog import TrainConfig, recipe_for
from caue_ehr.recipes.recipe import AdditiveEncoder, Encoder
from caue_ehr.storage.damage import stored_file
from caue_ehr.storage.embeddings import Embeddings
from caue_ehr.storage.manifests import Manifest
from caue_ehr.storage.places import MANIFEST, LocalPlace
from caue_ehr.storage.run_manifest import RunManifest
from caue_ehr.storage.scratch import new_scratch

WEIGHTS = "weights.safetensors"


@dataclass(frozen=True, kw_only=True)
class ModelManifest(Manifest):
    kind: str = "model"
    format_version: int = 3
    fingerprint: str
    tagger_fingerprint: str | None
    config: TrainConfig
    corpus_settings: BuildConfig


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
    register: Register
    """Of the corpus that the model was trained on, if that is at hand."""

    @classmethod
    def load(cls, run: Path) -> "SavedModel":
        folder = run / "model"
        if not folder.is_dir():
            RunManifest.read(run)
            raise CaueError(f"{run}: holds no model. Only runs from `caue train` can embed new notes.")
        manifest = ModelManifest.open(folder)
        with stored_file(folder / WEIGHTS) as path:
            arrays = load_file(path)
            if manifest.parts is None and fingerprint_of(arrays) != manifest.fingerprint:
                raise ValueError("these are not the weights that were saved")
        tagger = Tagger.load(run / "tagger") if manifest.tagger_fingerprint else None
        if tagger and tagger.fingerprint != manifest.tagger_fingerprint:
            raise CaueError(f"{run / 'tagger'}: is not the tagger that this model was trained with.")
        register = Register.behind(RunManifest.read(run).corpus) if (run / MANIFEST).exists() else Register.new()
        return cls(folder, manifest.config, manifest.corpus_settings, tagger, arrays, manifest.fingerprint, register)

    def save_weights(self, folder: Path) -> None:
        """Complete a copy of `self.folder`."""
        save_file({name: np.ascontiguousarray(array) for name, array in self.arrays.items()}, folder / WEIGHTS)
        ModelManifest(
            fingerprint=self.fingerprint,
            tagger_fingerprint=self.tagger.fingerprint if self.tagger else None,
            config=self.config,
            corpus_settings=self.build,
        ).write(folder)

    def __getstate__(self) -> dict[str, Any]:
        """Another process makes its own encoder, on its own device. It may not see this disk, so the files go along."""
        names = LocalPlace.at(self.folder).sizes().keys() - {WEIGHTS}
        files = {name: (self.folder / name).read_bytes() for name in names}
        return {field.name: getattr(self, field.name) for field in fields(self)} | {"files": files}

    def __setstate__(self, state: dict[str, Any]) -> None:
        files = state.pop("files", {})
        if not state["folder"].is_dir():
            state["folder"] = new_scratch()
            weakref.finalize(self, shutil.rmtree, state["folder"], ignore_errors=True)
            for name, content in files.items():
                (LocalPlace.at(state["folder"]) / name).write(content)
        vars(self).update(state)

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon.load(self.folder)

    @cached_property
    def encoder(self) -> Encoder:
        vocabulary = self.tagger.vocabulary if self.tagger else None
        with stored_file(self.folder):
            return recipe_for(self.config).encoder(self.lexicon, self.arrays, self.folder, vocabulary)

    @property
    def size(self) -> int:
        return recipe_for(self.config).size(self.arrays)

    @property
    def additive_encoder(self) -> AdditiveEncoder | None:
        """The encoder, if its recipe can give reasons."""
        return cast(AdditiveEncoder, self.encoder) if recipe_for(self.config).additive else None

    def annotate(self, notes: pa.Table) -> AnnotatedNotes:
        """Raw notes (`schema.RAW_NOTES`), cleaned and tagged as the training corpus was."""
        if self.tagger is None:
            raise CaueError(
                f"{self.folder.parent}: was trained on MetaMap's concepts, so new notes need MetaMap's output too. "
                "Build a corpus with --metamap, and embed it with `caue embed --corpus`."
            )
        return annotate(notes, self.build.text, self.tagger).sorted()

    def read(self, annotated: AnnotatedNotes) -> Content:
        return ContentReader(self.config, self.arrays["boilerplate"], rules_of(self.arrays))(annotated)

    def read_with_status(self, annotated: AnnotatedNotes) -> Content:
        """With every status set apart, whatever this model's vectors make of it."""
        return ContentReader(CommonSettings(copied=self.config.copied), self.arrays["boilerplate"])(annotated)

    @property
    def reads_with_status(self) -> bool:
        """Whether `read` is `read_with_status`."""
        concepts = self.config.concepts
        return rules_of(self.arrays) == RULES and concepts.keep_negated is None and concepts.keep_family is None

    def embed(self, annotated: AnnotatedNotes) -> tuple[list[str], Floats]:
        """A shard's patients and their vectors, of NaN where the model knows nothing in the notes."""
        content = self.read(annotated)
        return content.patient_ids, self.encoder.vectors(content)

    def embed_raw(self, notes: pa.Table) -> tuple[list[str], Floats]:
        return self.embed(self.annotate(notes))

    def embeddings(self, shards: Iterable[tuple[list[str], Floats]], subjects: Mapping[str, str]) -> Embeddings:
        """The results of `embed`, sorted by patient. `subjects` gives the person of every patient in the shards."""
        rows = {patient: row for row, patient in enumerate(sorted(subjects))}
        vectors = np.full((len(rows), self.size), np.nan, np.float32)
        for own_ids, own_vectors in shards:
            vectors[[rows[patient] for patient in own_ids]] = own_vectors
        known = ~np.isnan(vectors[:, 0])
        patient_ids = [patient for patient, row in rows.items() if known[row]]
        return Embeddings(
            patient_ids,
            vectors if known.all() else vectors[known],
            self.config.name,
            self.fingerprint,
            trained_on=were_trained_on([subjects[patient] for patient in patient_ids], self.arrays, self.register),
            skipped=[patient for patient, row in rows.items() if not known[row]],
        )


def fingerprint_of(arrays: Mapping[str, NDArray[Any]]) -> str:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(np.ascontiguousarray(arrays[name]).data)
    return digest.hexdigest()[:16]
