"""Read a finished corpus, a shard of whole patients at a time."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from caue_ehr.corpus import schema
from caue_ehr.corpus.manifest import CorpusManifest
from caue_ehr.corpus.version_1 import unlisted_parts
from caue_ehr.errors import CaueError
from caue_ehr.storage.damage import stored_file
from caue_ehr.storage.run_manifest import CorpusRecord

NOTE_ORDER = ["patient_id", "note_index"]
MENTION_ORDER = [*NOTE_ORDER, "start", "concept_id"]
FACT_ORDER = ["patient_id", "known", "note_index", "start", "amount_start", "date_start", "source", "concept_id", "row"]
REPEATING = ["patient_id", "concept_id", "section", "tokens.list.element"]
"""Read as dictionaries, and spelled out only in the rows that are kept."""
CHECKED_PARQUET = ds.ParquetFileFormat(page_checksum_verification=True, dictionary_columns=REPEATING)
CODED = pa.dictionary(pa.int32(), pa.string())
CODED_TYPES = {"patient_id": CODED, "concept_id": CODED, "section": CODED, "tokens": pa.list_(CODED)}
EVERY_ROW = pc.scalar(True)

P = TypeVar("P")
T = TypeVar("T")


@dataclass(frozen=True)
class AnnotatedNotes:
    """All notes of some patients (`schema.NOTES`), with their mentions (`schema.MENTIONS`)."""

    notes: pa.Table
    mentions: pa.Table

    def sorted(self) -> "AnnotatedNotes":
        return AnnotatedNotes(_sorted(self.notes, NOTE_ORDER), _sorted(self.mentions, MENTION_ORDER))


@dataclass(frozen=True)
class Shard:
    """Where some whole patients' notes lie. It is small, so that it can be sent to the process that reads them."""

    note_files: list[Path]
    mention_files: list[Path]
    format_version: int
    patient_ids: list[str] | None
    """None for all."""
    contents: Mapping[Path, pa.Buffer] = field(default_factory=dict, repr=False)
    fact_files: list[Path] | None = None
    """None if the corpus has no facts."""
    number: int = 0
    carries: tuple[str, ...] = ("note", "mention")
    """The kinds of file that `carried` takes along."""

    def carried(self) -> "Shard":
        """With the bytes of its files, for a process that need not see the corpus's disk."""
        contents = {}
        for file in (file for kind in self.carries for file in getattr(self, f"{kind}_files") or ()):
            with stored_file(file):
                contents[file] = pa.py_buffer(file.read_bytes())
        return replace(self, contents=contents)

    def read(self, with_text: bool = True) -> AnnotatedNotes:
        """Sorted by patient and time."""
        notes = self.notes([name for name in schema.NOTES.names if with_text or name not in ("text", "origins")])
        return AnnotatedNotes(notes, self.mentions(schema.MENTIONS.names)).sorted()

    def read_coded(self) -> AnnotatedNotes:
        """What a model reads, sorted as by `read`. Tokens and ids stay dictionaries, which may hold unused values."""
        notes = self.notes([*NOTE_ORDER, "tokens", "sentence_lengths"], coded=True)
        mentions = self.mentions([name for name in schema.MENTIONS.names if name != "note_id"], coded=True)
        return AnnotatedNotes(notes, mentions).sorted()

    def notes(self, columns: Sequence[str], rows: pc.Expression = EVERY_ROW, coded: bool = False) -> pa.Table:
        """In no order."""
        return self._table(self.note_files, schema.NOTES, columns, rows, coded)

    def mentions(self, columns: Sequence[str], rows: pc.Expression = EVERY_ROW, coded: bool = False) -> pa.Table:
        """In no order."""
        mentions = self._table(self.mention_files, schema.MENTIONS, columns, rows, coded)
        for name in schema.MENTIONS_SINCE_2.keys() & columns if self.format_version == 1 else ():
            own = schema.MENTIONS.field(name)
            filled = pa.array([schema.MENTIONS_SINCE_2[name]], own.type).take(np.zeros(len(mentions), np.int8))
            mentions = mentions.set_column(columns.index(name), own, filled)
        return mentions

    def facts(self, columns: Sequence[str] = schema.FACTS.names, rows: pc.Expression = EVERY_ROW) -> pa.Table:
        """In no order."""
        if self.fact_files is None:
            raise without_facts(self.note_files[0].parents[2])
        return self._table(self.fact_files, schema.FACTS, columns, rows)

    def _table(
        self, files: list[Path], stored: pa.Schema, columns: Sequence[str], rows: pc.Expression, coded: bool = False
    ) -> pa.Table:
        if self.patient_ids is None:
            return _read(files, stored, columns, rows, self.contents, coded)
        if rows is EVERY_ROW and not coded and not self.contents:
            return _read_patients(files, pa.schema(map(stored.field, columns)), pa.array(self.patient_ids, pa.string()))
        return _read(files, stored, columns, rows & pc.field("patient_id").isin(self.patient_ids), self.contents, coded)


class Map(Protocol):
    """The built-in `map`, or one that runs the function in other processes. Results come in order."""

    def __call__(self, function: Callable[[P], T], parts: Iterable[P], /) -> Iterable[T]: ...


class Corpus:
    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder).absolute()
        self.manifest = CorpusManifest.open(self.folder)
        self.fingerprint, self.synthetic = self.manifest.fingerprint, self.manifest.synthetic
        self.record = CorpusRecord(str(self.folder), self.fingerprint, self.synthetic)
        self._files: dict[str, list[Path]] = defaultdict(list)
        for name in unlisted_parts(self.folder, self.manifest) if self.manifest.parts is None else self.manifest.parts:
            self._files[name.rpartition("/")[0]].append(self.folder / name)

    @cached_property
    def patients(self) -> pa.Table:
        """Sorted by `patient_id`. Every patient has at least one note."""
        return _read(self._files["patients"], schema.PATIENTS).sort_by("patient_id")

    @cached_property
    def concepts(self) -> pa.Table:
        """The concepts of mentions and facts and their ancestors, sorted by `concept_id`."""
        return _read(self._files["concepts"], schema.CONCEPTS).sort_by("concept_id")

    def shards(self, with_text: bool = True) -> Iterator[AnnotatedNotes]:
        """Every note once, sorted by patient and time within each shard."""
        return (shard.read(with_text) for shard in self.shards_of())

    def shards_of(self, patient_ids: Sequence[str] | None = None) -> list[Shard]:
        """Those that hold these patients, and limited to them. By default all."""
        patients = self.patients.select(["shard", "patient_id"])
        if patient_ids is not None:
            patients = patients.filter(pc.field("patient_id").isin(pa.array(patient_ids, pa.string())))
        is_all = len(patients) == len(self.patients)
        groups = patients.group_by("shard").aggregate([] if is_all else [("patient_id", "list")])
        return [
            Shard(
                self._files[f"notes/shard={group['shard']}"],
                self._files[f"mentions/shard={group['shard']}"],
                self.manifest.format_version,
                group.get("patient_id_list"),
                fact_files=self._files[f"facts/shard={group['shard']}"] if self.manifest.facts else None,
                number=group["shard"],
            )
            for group in groups.sort_by("shard").to_pylist()
        ]

    def notes_of(self, patient_ids: Sequence[str]) -> AnnotatedNotes:
        parts = [shard.read() for shard in self.shards_of(patient_ids)]
        return AnnotatedNotes(
            pa.concat_tables([schema.NOTES.empty_table(), *(part.notes for part in parts)]),
            pa.concat_tables([schema.MENTIONS.empty_table(), *(part.mentions for part in parts)]),
        ).sorted()

    def facts_of(self, patient_ids: Sequence[str] | None = None, rows: pc.Expression = EVERY_ROW) -> pa.Table:
        """`schema.FACTS` of these patients, or of all, sorted by patient and by when they were known."""
        parts = [shard.facts(rows=rows) for shard in self.shards_of(patient_ids)]
        return pa.concat_tables([schema.FACTS.empty_table(), *parts]).sort_by(
            [(own, "ascending") for own in FACT_ORDER]
        )


def without_facts(folder: Path) -> CaueError:
    return CaueError(f"{folder}: an earlier release built this corpus, without facts. {upgrade_advice(folder)}")


def upgrade_advice(folder: Path) -> str:
    return f"Run `caue upgrade --corpus {shlex.quote(str(folder))}` first. It needs only the corpus."


def _read(
    files: list[Path],
    stored: pa.Schema,
    columns: Sequence[str] | None = None,
    rows: pc.Expression = EVERY_ROW,
    contents: Mapping[Path, pa.Buffer] | None = None,
    coded: bool = False,
) -> pa.Table:
    tables, names = [], list(columns or stored.names)
    scanned = pa.schema(own.with_type(CODED_TYPES.get(own.name, own.type)) for own in stored)
    wanted = pa.schema(map((scanned if coded else stored).field, names))
    for file in files:
        with stored_file(file), pa.BufferReader(contents[file]) if contents else pa.OSFile(str(file)) as source:
            tables.append(CHECKED_PARQUET.make_fragment(source).to_table(scanned, names, rows).cast(wanted))
    return pa.concat_tables(tables) if tables else wanted.empty_table()


def _read_patients(files: list[Path], wanted: pa.Schema, patient_ids: pa.Array) -> pa.Table:
    """Parquet cannot skip rows, but this reads none after the patients' last, and spells out only theirs."""
    tables = []
    for file in files:
        with stored_file(file):
            about = pq.read_metadata(file)
            leaves = (about.schema.column(number).path for number in range(about.num_columns))
            repeats = [*REPEATING, "cues.list.element.flag", *["text"] * ("concept_id" in wanted.names)]
            repeating = [leaf for leaf in leaves if leaf in repeats]
            options = {"metadata": about, "read_dictionary": repeating, "page_checksum_verification": True}
            with pq.ParquetFile(file, memory_map=True, pre_buffer=False, **options) as parquet:
                names = [name for name in wanted.names if name in parquet.schema_arrow.names]
                for group in range(about.num_row_groups):
                    ids = parquet.read_row_group(group, ["patient_id"], use_threads=False)[0].combine_chunks()
                    is_wanted = np.asarray(pc.is_in(ids.dictionary, patient_ids))
                    if len(rows := np.flatnonzero(is_wanted[ids.indices.to_numpy()])):
                        batches = parquet.iter_batches(int(rows[-1]) + 1, [group], names, use_threads=False)
                        own = next(batches).take(rows)
                        columns = [own[name] if name in names else pa.nulls(len(rows)) for name in wanted.names]
                        tables.append(pa.table(columns, wanted.names).cast(wanted))
    return pa.concat_tables(tables) if tables else wanted.empty_table()


def _sorted(table: pa.Table, columns: list[str]) -> pa.Table:
    """Unlike Arrow's sort it takes dictionaries, and is quick for rows that are in order, as a fresh shard's are."""
    keys = []
    for name in reversed(columns):
        column = table[name]
        if not pa.types.is_integer(column.type):
            coded = column.dictionary_encode().combine_chunks()
            column = pc.rank(coded.dictionary).cast(pa.int32()).take(coded.indices)
        keys.append(column.to_numpy())
    rises = sum(np.sign(np.diff(key)) << place for place, key in enumerate(keys))
    return table if np.all(rises >= 0) else table.take(np.lexsort(keys))
