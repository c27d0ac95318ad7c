"""What a model reads of a patient: the notes, less copied text and the mentions that its settings leave out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from caue_ehr.config.train import CommonSettings
from caue_ehr.corpus.reader import AnnotatedNotes, Corpus, Map, Shard
from caue_ehr.errors import CaueError
from caue_ehr.features.content import Content, Keys, hashes
from caue_ehr.features.copied import Sentences, discount_copies, find_boilerplate
from caue_ehr.features.rules import RULES
from caue_ehr.features.statuses import Status, statuses_of
from caue_ehr.ingest.splitting import assign_split
from caue_ehr.storage.stage_times import stage

BOILERPLATE_SAMPLE_NOTES = 40_000

T = TypeVar("T")


@dataclass(frozen=True)
class ContentReader:
    config: CommonSettings
    boilerplate: Keys
    rules: int = RULES

    def __call__(self, annotated: AnnotatedNotes) -> Content:
        content = Content.of(annotated, _set_apart(self.config) if self.rules > 1 else (), self.rules)
        readings = content.readings if self.rules > 1 else content.keys
        content = discount_copies(content, self.boilerplate, self.config.copied, readings)
        for status, kept in _overruled(self.config).items():
            if kept is False:
                content = content.with_mentions(statuses_of(content.mentions, [status], self.rules) != status)
        return content


def _overruled(config: CommonSettings) -> dict[Status, bool | None]:
    return {Status.NEGATED: config.concepts.keep_negated, Status.FAMILY: config.concepts.keep_family}


def _set_apart(config: CommonSettings) -> list[Status]:
    return [status for status in Status if not _overruled(config).get(status)]


class TrainingSet:
    """The patients that may shape a model. Nothing else of a corpus, and no label, is read through it."""

    def __init__(self, corpus: Corpus, config: CommonSettings, map: Map = map) -> None:
        self.corpus, self.map = corpus, map
        patients = corpus.patients.filter(assign_split(corpus.patients, config.split, config.encoding).train)
        self.patient_ids: list[str] = patients["patient_id"].to_pylist()
        self.subject_ids: list[str] = patients["subject_id"].to_pylist()
        self.rows = {patient: row for row, patient in enumerate(self.patient_ids)}
        self.subject_numbers = np.unique(self.subject_ids, return_inverse=True)[1]
        self.people = dict(zip(self.patient_ids, self.subject_numbers.tolist(), strict=True))
        if len(set(self.subject_ids)) < 2:
            raise CaueError(f"{corpus.folder}: training tells people apart, so it needs the notes of at least two.")

        boilerplate = np.empty(0, np.uint64)
        if config.copied.boilerplate_weight < 1:
            order = np.argsort(hashes(self.patient_ids))
            notes_before = np.cumsum(patients["note_count"].to_numpy()[order])
            sample = patients["patient_id"].take(order[: np.searchsorted(notes_before, BOILERPLATE_SAMPLE_NOTES) + 1])
            subject_of = dict(zip(self.patient_ids, self.subject_ids, strict=True))
            shards = map(partial(_sentences, _set_apart(config)), corpus.shards_of(sample.to_pylist()))
            with stage("templates"):
                boilerplate = find_boilerplate(shards, subject_of, config.copied.min_subjects)
        self.reader = ContentReader(config, boilerplate)
        self._shards = corpus.shards_of(self.patient_ids)

    def each_shard(self, name: str, function: Callable[[Content], T]) -> Iterator[T]:
        """The function's result for each shard's content, in order. It may run in another process."""
        with stage(name):
            yield from self.map(partial(_apply, function, self.reader), self._shards)

    def concept_names(self, concept_ids: list[str]) -> list[str]:
        concepts = self.corpus.concepts
        names = dict(zip(concepts["concept_id"].to_pylist(), concepts["name"].to_pylist(), strict=True))
        return [names.get(concept) or concept for concept in concept_ids]


def _sentences(apart: list[Status], shard: Shard) -> Sentences:
    return Sentences.of(Content.of(shard.read_coded(), apart))


def _apply(function: Callable[[Content], T], reader: ContentReader, shard: Shard) -> T:
    return function(reader(shard.read_coded()))
