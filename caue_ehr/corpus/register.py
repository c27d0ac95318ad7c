"""A corpus's secret, and the people who were removed from it. Both outlive each addition and each new build."""

import hashlib
import json
import logging
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from caue_ehr.corpus.reader import Corpus, Shard
from caue_ehr.errors import CaueError
from caue_ehr.storage.damage import stored_file
from caue_ehr.storage.manifests import typed
from caue_ehr.storage.places import LocalPlace, Place
from caue_ehr.storage.run_manifest import CorpusRecord

REGISTER = "register.json"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Register:
    """Ids are kept as hashes. A person's number may equal another's visit number, so the two are kept apart."""

    secret: str
    people: frozenset[int] = frozenset()
    patients: frozenset[int] = frozenset()
    """The ids under which those people had notes, vectors or verdicts."""

    @classmethod
    def new(cls) -> Self:
        return cls(secrets.token_hex())

    @classmethod
    def of(cls, corpus: Place | Path) -> Self:
        """Where none is stored, a file of the notes serves as the secret. Where there is no corpus, it is new."""
        place = LocalPlace.at(corpus) if isinstance(corpus, Path) else corpus
        with stored_file(place / REGISTER):
            if (written := (place / REGISTER).read()) is not None:
                return typed(cls, json.loads(written))
        names = [name for name in (place / "notes").sizes() if name.endswith(".parquet")]
        notes = (place / "notes" / min(names)).read() if names else None
        return cls(hashlib.sha256(notes).hexdigest()) if notes else cls.new()

    @classmethod
    def behind(cls, record: CorpusRecord) -> Self:
        """Of the corpus that a run was made from, as it is today. Empty if that lies out of this account's reach."""
        try:
            Path(record.path, "notes").stat()
        except OSError:
            return cls.new()
        return cls.of(Path(record.path))

    def write(self, corpus: Place) -> None:
        content = {"secret": self.secret, "people": sorted(self.people), "patients": sorted(self.patients)}
        (corpus / REGISTER).write(json.dumps(content).encode())

    def hashes(self, ids: Iterable[str]) -> NDArray[np.uint64]:
        """Without the secret, trying ids does not reverse them."""
        key = bytes.fromhex(self.secret)
        return np.frombuffer(
            b"".join(hashlib.blake2b(own.encode(), digest_size=8, key=key).digest() for own in ids), "<u8"
        )

    def adding(self, people: Iterable[str] = (), patients: Iterable[str] = ()) -> Self:
        return replace(
            self,
            people=self.people | set(self.hashes(people).tolist()),
            patients=self.patients | set(self.hashes(patients).tolist()),
        )

    @property
    def has_removals(self) -> bool:
        return bool(self.people or self.patients)

    def had_patients(self, patient_ids: Sequence[str]) -> NDArray[np.bool_]:
        """Which ids, of something that was made from this corpus, are a removed person's."""
        return self._among(patient_ids, self.patients)

    def had_people(self, subject_ids: Sequence[str]) -> NDArray[np.bool_]:
        return self._among(subject_ids, self.people)

    def excludes(self, keys: Sequence[str], subjects: Sequence[str | None]) -> NDArray[np.bool_]:
        """Which rows of any source are a removed person's, by the id of their notes and, if known, their person."""
        people = [subject or key for key, subject in zip(keys, subjects, strict=True)]
        may_be_visit = np.array([key != subject for key, subject in zip(keys, subjects, strict=True)], bool)
        return np.asarray(self.had_people(people) | may_be_visit & self._among(keys, self.patients - self.people))

    def _among(self, ids: Sequence[str], removed: frozenset[int]) -> NDArray[np.bool_]:
        return np.isin(self.hashes(ids), np.fromiter(removed, np.uint64)) if removed else np.zeros(len(ids), bool)


class PartOfCorpus(Corpus):
    """A corpus that shows only some of its patients."""

    def __init__(self, whole: Corpus, patients: pa.Table) -> None:
        vars(self).update(vars(whole), patients=patients)
        self._whole = whole

    def shards_of(self, patient_ids: Sequence[str] | None = None) -> list[Shard]:
        kept = self.patients["patient_id"].to_pylist()
        return self._whole.shards_of(kept if patient_ids is None else sorted(set(patient_ids).intersection(kept)))


def without_removed(corpus: Corpus, register: Register) -> Corpus:
    """Any corpus as a model sees it: without the people who were removed from the model's own."""
    if not register.has_removals:
        return corpus
    removed = register.excludes(*(corpus.patients[name].to_pylist() for name in ("source_id", "subject_id")))
    if removed.all():
        raise CaueError(f"{corpus.folder}: all its patients were removed from the model's corpus.")
    if not removed.any():
        return corpus
    logger.warning("%s: leaves out %d who were removed from the model's corpus.", corpus.folder, removed.sum())
    return PartOfCorpus(corpus, corpus.patients.filter(~removed))
