"""What a model reads of a patient: the notes, less copied text and the mentions that its settings leave out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.config.train import TrainConfig
from caue_ehr.corpus.reader import AnnotatedNotes, Corpus
from caue_ehr.corpus.split import assign_split
from caue_ehr.errors import CaueError
from caue_ehr.train.content import Content, Keys, hashes
from caue_ehr.train.copied import discount_copies, find_boilerplate

BOILERPLATE_SAMPLE_NOTES = 40_000


@dataclass(frozen=True)
class Reading:
    config: TrainConfig
    boilerplate: Keys

    def __call__(self, annotated: AnnotatedNotes) -> Content:
        content = discount_copies(Content.of(annotated), self.boilerplate, self.config.copied)
        if not self.config.concepts.keep_negated:
            content = content.with_mentions(~content.mentions["negated"].to_numpy())
        if not self.config.concepts.keep_family:
            content = content.with_mentions(~content.mentions["family"].to_numpy())
        return content


class TrainingSet:
    """The patients that may shape a model. Nothing else of a corpus, and no label, is read through it."""

    def __init__(self, corpus: Corpus, config: TrainConfig) -> None:
        self.corpus = corpus
        patients = corpus.patients.filter(assign_split(corpus.patients, config.split).train)
        self.patient_ids: list[str] = patients["patient_id"].to_pylist()
        self.subject_ids: list[str] = patients["subject_id"].to_pylist()
        self.rows = {patient: row for row, patient in enumerate(self.patient_ids)}
        self.subject_numbers = np.unique(self.subject_ids, return_inverse=True)[1]
        if len(set(self.subject_ids)) < 2:
            raise CaueError(f"{corpus.folder}: training tells people apart, so it needs the notes of at least two.")

        boilerplate = np.empty(0, np.uint64)
        if config.copied.boilerplate_weight < 1:
            order = np.argsort(hashes(self.patient_ids))
            notes_before = np.cumsum(patients["note_count"].to_numpy()[order])
            sample = patients["patient_id"].take(order[: np.searchsorted(notes_before, BOILERPLATE_SAMPLE_NOTES) + 1])
            subject_of = dict(zip(self.patient_ids, self.subject_ids, strict=True))
            boilerplate = find_boilerplate(
                map(Content.of, self._shards(sample)), subject_of, config.copied.min_subjects
            )
        self.reading = Reading(config, boilerplate)

    def __iter__(self) -> Iterator[Content]:
        return map(self.reading, self._shards(pa.array(self.patient_ids, pa.string())))

    def concept_names(self, concept_ids: list[str]) -> list[str]:
        concepts = self.corpus.concepts
        names = dict(zip(concepts["concept_id"].to_pylist(), concepts["name"].to_pylist(), strict=True))
        return [names.get(concept) or concept for concept in concept_ids]

    def _shards(self, patient_ids: pa.Array) -> Iterator[AnnotatedNotes]:
        wanted = pc.field("patient_id").isin(patient_ids)
        for shard in self.corpus.shards(with_text=False):
            if len(patient_ids) < len(self.corpus.patients):
                shard = AnnotatedNotes(shard.notes.filter(wanted), shard.mentions.filter(wanted))
            if len(shard.notes):
                yield shard
