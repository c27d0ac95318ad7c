"""The NOTE_NLP and COHORT tables of OMOP's Common Data Model 5.4."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from functools import cached_property
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.cohorts.exports.athena import OmopIds
from caue_ehr.cohorts.exports.exported_facts import exported_facts
from caue_ehr.cohorts.exports.term_modifiers import FLAGGED, term_columns
from caue_ehr.criteria.questions import Questions
from caue_ehr.criteria.sightings import Sightings
from caue_ehr.features.ragged import Ints
from caue_ehr.ingest.traced_text import places_as_given
from caue_ehr.storage.sheets import write_csv

INTEGERS, BIGINTS = range(-(2**31), 2**31), range(-(2**63), 2**63)
PAIR = pa.struct([("standard", pa.int64()), ("value", pa.int64())])
TEXT_CHARACTERS = 249  # Of 250, since an apostrophe may be put in front.
SNIPPET_REACH = 80


class OmopTables:
    def __init__(self, questions: Questions, patients: Ints, folder: Path) -> None:
        self._questions, self._folder, self._corpus = questions, folder, questions.corpus
        self._patients = self._corpus.patients.take(patients)
        self.rows: dict[str, int] = {}
        self.notices: list[str] = []
        self._without_offset = 0

    @cached_property
    def people(self) -> pa.Array:
        """Each patient's `person_id`."""
        people = self._corpus.patients.select(["subject_id"]).group_by("subject_id").aggregate([])
        return self._integers(people, self._patients, "subject_id", "person_ids.csv")

    def write_note_nlp(self, mapped: Sequence[OmopIds]) -> None:
        """`mapped` has the ids of each row of the hierarchy. A fact gets a row for each of its standard concepts."""
        self.rows["NOTE_NLP.csv"] = 0
        write_csv(self._note_nlp(mapped), self._folder / "NOTE_NLP.csv")
        if self._without_offset:
            self.notices.append(
                f"NOTE_NLP.csv has no offset in {self._without_offset:,} rows, whose place in the note as given is not "
                "known. Their notes are CDA, or an earlier release stored a corpus with markup: build that again."
            )

    def write_cohort(self, starts: Sequence[datetime | None], number: int, undated: date | None) -> None:
        """A period runs from a patient's start to its last note. Those of one person are joined where they overlap."""
        periods: dict[int, list[tuple[date, date]]] = defaultdict(list)
        for person, start, last in zip(
            self.people.to_pylist(), starts, self._patients["last_note_time"].to_pylist(), strict=True
        ):
            if first := (start.date() if start else undated):
                periods[person].append((first, max(first, last.date() if last else first)))
        rows = [(number, person, *period) for person in sorted(periods) for period in _joined(periods[person])]
        names = ["cohort_definition_id", "subject_id", "cohort_start_date", "cohort_end_date"]
        write_csv([pa.table(list(map(list, zip(*rows, strict=True))) or [[]] * 4, names)], self._folder / "COHORT.csv")
        self.rows["COHORT.csv"] = len(rows)
        if left_out := len(starts) - sum(map(len, periods.values())):
            self.notices.append(
                f"COHORT.csv lacks {left_out:,} patients without a date, which OMOP requires. "
                "--set undated=2024-01-31 gives them one."
            )

    def _note_nlp(self, mapped: Sequence[OmopIds]) -> Iterator[pa.Table]:
        scan, keys = self._questions.scan, ["subject_id", "note_id"]
        notes = pa.concat_tables(scan.each_shard(lambda shard: shard.notes(["patient_id", "note_index", "note_id"])))
        notes = notes.take(np.argsort(scan.note_numbers(notes)))
        notes = notes.append_column("subject_id", self._corpus.patients["subject_id"].take(scan.note_patient))
        own = np.flatnonzero(pc.is_in(notes["patient_id"], self._patients["patient_id"].combine_chunks()))
        note_ids = np.zeros(len(notes), np.int64)
        note_ids[own] = self._integers(notes.group_by(keys).aggregate([]), notes.take(own), "note_id", "note_ids.csv")
        # Under several index times, a note belongs to several patients.
        is_first = np.zeros(len(notes), bool)
        is_first[own[np.unique(note_ids[own], return_index=True)[1]]] = True

        pairs = pa.array([ids.pairs() for ids in mapped], pa.list_(PAIR))
        source = np.array([ids.source for ids in mapped], np.int64)
        built = datetime.fromtimestamp((self._corpus.folder / "manifest.json").stat().st_mtime).replace(microsecond=0)
        system = f"caue-ehr {version('caue-ehr')}" + ", from MetaMap" * (
            self._corpus.manifest.concept_source == "metamap"
        )
        for shard in self._corpus.shards_of(self._patients["patient_id"].to_pylist()):
            read = shard.read()
            texts = dict(zip(scan.note_numbers(read.notes).tolist(), read.notes["text"].to_pylist(), strict=True))
            facts = exported_facts(self._questions, shard).filter(
                pc.field("note").is_valid() & (pc.field("concept") >= 0)
            )
            facts = facts.filter(is_first[facts["note"].to_numpy()])
            facts = facts.sort_by([(name, "ascending") for name in ("note", "start", "concept")])
            targets = pairs.take(facts["concept"].combine_chunks())
            facts = facts.take(pc.list_parent_indices(targets))
            standard, values = targets.flatten().flatten()
            found = Sightings(*(facts[name].to_numpy() for name in Sightings._fields))
            rows = pc.index_in(_keys(found), _keys(scan.sightings(read.mentions)))
            mentions, done = read.mentions.select(list(FLAGGED)).take(rows), self.rows["NOTE_NLP.csv"]
            self.rows["NOTE_NLP.csv"] += len(mentions)
            places = list(zip(found.note.tolist(), found.start.tolist(), found.end.tolist(), strict=True))
            words = pa.array([texts[note][start:end] for note, start, end in places], pa.string())
            yield pa.table(
                {
                    "note_nlp_id": np.arange(len(mentions)) + done + 1,
                    "note_id": note_ids[found.note],
                    "section_concept_id": pa.nulls(len(mentions), pa.int64()),
                    "snippet": _short(pa.array([_snippet(texts[note], *span) for note, *span in places], pa.string())),
                    "offset": self._offsets(read.notes, found.note, found.start).cast(pa.string()),
                    "lexical_variant": _short(words),
                    "note_nlp_concept_id": standard,
                    "note_nlp_source_concept_id": source[found.concept],
                    "nlp_system": pa.repeat(system, len(mentions)),
                    "nlp_date": pa.repeat(built.date(), len(mentions)),
                    "nlp_datetime": pa.repeat(built, len(mentions)),
                    **term_columns(facts, mentions, self._questions.hierarchy.ids.take(found.concept), values),
                }
            )

    def _offsets(self, notes: pa.Table, owners: Ints, starts: Ints) -> pa.Array:
        """Into the notes as given, or null where that is not known. A note's facts stand together."""
        numbers, origins = self._questions.scan.note_numbers(notes), notes["origins"]
        offsets, firsts = starts.astype(np.int64), np.flatnonzero(np.diff(owners, prepend=-1))
        converted = np.flatnonzero(pc.list_value_length(origins).fill_null(0).to_numpy())
        rows = dict(zip(numbers[converted].tolist(), converted.tolist(), strict=True))
        for first, stop in pairwise([*firsts.tolist(), len(owners)]):
            if (row := rows.get(int(owners[first]))) is not None:
                offsets[first:stop] = places_as_given(origins[row].as_py(), offsets[first:stop])
        unknown = np.isin(owners, numbers[origins.is_null().to_numpy()]) & bool(self._corpus.manifest.converted)
        self._without_offset += int(unknown.sum())
        return pa.array(offsets, mask=unknown)

    def _integers(self, known: pa.Table, rows: pa.Table, name: str, key_file: str) -> pa.Array:
        """The rows' own ids if all that are known fit. Otherwise new numbers, whose key goes into a file."""
        if _fit(known[name]):
            own = rows[name].cast(pa.int64())
            if any(end not in INTEGERS for end in pc.min_max(own).as_py().values()):
                self.notices.append(f"Some values of {name} need a column of type bigint.")
            return own
        known = known.sort_by([(column, "ascending") for column in known.column_names])
        joined, wanted = (
            pc.binary_join_element_wise(*(table[c] for c in known.column_names), "\0") for table in (known, rows)
        )
        numbers = np.asarray(pc.index_in(wanted, joined.combine_chunks()), np.int64) + 1
        used = np.unique(numbers)
        write_csv([known.take(used - 1).add_column(0, f"omop_{name}", [used])], self._folder / key_file, "\ufeff")
        self.rows[key_file] = len(used)
        self.notices.append(
            f"OMOP needs a distinct integer as {name}, so these are numbered anew. {key_file} has the key."
        )
        return pa.array(numbers)


def _fit(ids: pa.ChunkedArray) -> bool:
    """Whether they are distinct bigints. A site whose own are too large for OMOP's integer has widened its columns."""
    if not pc.all(pc.match_substring_regex(ids, r"^(0|-?[1-9]\d{0,18})$")).as_py() or len(ids.unique()) < len(ids):
        return False
    return all(int(end) in BIGINTS for end in pc.min_max(ids.cast(pa.decimal128(19))).as_py().values())


def _keys(found: Sightings) -> pa.Array:
    """Alike for a fact and a mention with one place, concept and status."""
    return pc.binary_join_element_wise(*(pc.cast(column, pa.string()) for column in found), " ")


def _snippet(text: str, start: int, end: int) -> str:
    return text[max(start - SNIPPET_REACH, 0) : start].lstrip(" \t\r\n-=+@") + text[start : end + SNIPPET_REACH]


def _short(texts: pa.Array) -> pa.Array:
    return pc.utf8_slice_codeunits(pc.replace_substring_regex(texts, r"[\s\x00]+", " "), 0, TEXT_CHARACTERS)


def _joined(periods: list[tuple[date, date]]) -> list[tuple[date, date]]:
    joined: list[tuple[date, date]] = []
    for first, last in sorted(periods):
        if joined and first <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(last, joined[-1][1])
        else:
            joined.append((first, last))
    return joined
