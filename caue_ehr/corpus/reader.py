"""Read a finished corpus, a shard of whole patients at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from caue_ehr.corpus import schema
from caue_ehr.errors import CaueError
from caue_ehr.storage import read_manifest

NOTE_ORDER = [("patient_id", "ascending"), ("note_index", "ascending")]
MENTION_ORDER = [*NOTE_ORDER, ("start", "ascending"), ("concept_id", "ascending")]


@dataclass(frozen=True)
class AnnotatedNotes:
    """All notes of some patients (`schema.NOTES`), with their mentions (`schema.MENTIONS`)."""

    notes: pa.Table
    mentions: pa.Table

    def sorted(self) -> "AnnotatedNotes":
        return AnnotatedNotes(self.notes.sort_by(NOTE_ORDER), self.mentions.sort_by(MENTION_ORDER))


class Corpus:
    """The manifest holds `fingerprint`, `source`, `synthetic`, `settings`, `inputs`, `concept_source`,
    `vocabulary_versions`, `statistics`, `dropped`, `label_names` and `has_discharge_summaries`.
    """

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder).absolute()
        self.manifest: dict[str, Any] = read_manifest(self.folder, "corpus")
        self.fingerprint: str = self.manifest["fingerprint"]
        self.synthetic: bool = self.manifest["synthetic"]

    @cached_property
    def patients(self) -> pa.Table:
        """Sorted by `patient_id`. Every patient has at least one note."""
        return self._read("patients", schema.PATIENTS).sort_by("patient_id")

    @cached_property
    def concepts(self) -> pa.Table:
        """The concepts found and their ancestors, sorted by `concept_id`."""
        return self._read("concepts", schema.CONCEPTS).sort_by("concept_id")

    def shards(self, with_text: bool = True) -> Iterator[AnnotatedNotes]:
        """Every note once, sorted by patient and time within each shard."""
        for number in sorted(pc.unique(self.patients["shard"]).to_pylist()):
            yield self._shard(number, with_text)

    def notes_of(self, patient_ids: Sequence[str]) -> AnnotatedNotes:
        wanted = pc.field("patient_id").isin(pa.array(patient_ids, pa.string()))
        numbers = pc.unique(self.patients.filter(wanted)["shard"]).to_pylist()
        parts = [self._shard(number, with_text=True, rows=wanted) for number in numbers]
        return AnnotatedNotes(
            pa.concat_tables([schema.NOTES.empty_table(), *(part.notes for part in parts)]),
            pa.concat_tables([schema.MENTIONS.empty_table(), *(part.mentions for part in parts)]),
        ).sorted()

    def _shard(self, number: int, with_text: bool, rows: pc.Expression | None = None) -> AnnotatedNotes:
        columns = schema.NOTES if with_text else schema.NOTES.remove(schema.NOTES.get_field_index("text"))
        notes = self._read(f"notes/shard={number}", columns, rows)
        name = f"mentions/shard={number}"
        has_mentions = (self.folder / name).exists()
        mentions = self._read(name, schema.MENTIONS, rows) if has_mentions else schema.MENTIONS.empty_table()
        if self.manifest["format_version"] == 1:
            for name, value in schema.MENTIONS_SINCE_2.items():
                field = schema.MENTIONS.field(name)
                filled = pa.repeat(pa.scalar(value, field.type), len(mentions))
                mentions = mentions.set_column(schema.MENTIONS.get_field_index(name), field, filled)
        return AnnotatedNotes(notes, mentions).sorted()

    def _read(self, name: str, columns: pa.Schema, rows: pc.Expression | None = None) -> pa.Table:
        try:
            return ds.dataset(self.folder / name, schema=columns, format="parquet").to_table(filter=rows)
        except (OSError, pa.ArrowInvalid) as error:
            raise CaueError(f"{self.folder / name}: missing or damaged ({error}). Build the corpus again.") from None
