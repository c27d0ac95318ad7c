"""From text to mentions of concepts, and to facts."""

import hashlib
import logging
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import date
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from caue_ehr.concepts.collection import without_collection
from caue_ehr.concepts.facts.fact import Fact
from caue_ehr.concepts.facts.fact_reader import FactReader, Measured
from caue_ehr.concepts.facts.fact_status import FactStatus
from caue_ehr.concepts.facts.measure_names import MeasureNames
from caue_ehr.concepts.facts.measures import convert
from caue_ehr.concepts.facts.written_dates import unplaced_times
from caue_ehr.concepts.mention import CueSpan, Mention
from caue_ehr.concepts.normalizer.normalizer_manifest import NormalizerManifest
from caue_ehr.concepts.reading import Reading, complete
from caue_ehr.concepts.status.cue_reader import CueReader
from caue_ehr.concepts.status.flagging import StatusReader, cue_reader, reader_of
from caue_ehr.concepts.status.reach import Spans
from caue_ehr.concepts.status.weights import Weights, builtin_weights
from caue_ehr.concepts.tagger_files import (
    READING_RULES,
    TaggerManifest,
    TaggerParts,
    builtin_fingerprint,
    dictionary_of,
    read_tagger,
    write_tagger,
)
from caue_ehr.concepts.tagging.corrections import Correction, cues_of, read_corrections, sense_rules_of, site_measures
from caue_ehr.concepts.tagging.dictionary import Dictionary, Matches
from caue_ehr.concepts.tagging.finder import Finder
from caue_ehr.concepts.tagging.keys import key_rules
from caue_ehr.concepts.vocabularies.builtin import builtin_vocabulary
from caue_ehr.concepts.vocabularies.vocabulary import Vocabulary
from caue_ehr.concepts.vocabularies.vocabulary_files import read_vocabulary
from caue_ehr.concepts.wordlists import RuleTables, builtin_tables
from caue_ehr.config.concepts import ConceptsConfig
from caue_ehr.errors import CaueError
from caue_ehr.storage.fingerprints import fingerprint
from caue_ehr.storage.home import home
from caue_ehr.storage.outputs import FolderOutput
from caue_ehr.storage.places import LocalPlace
from caue_ehr.text.identifiers import blank_identifiers, mark_dates
from caue_ehr.text.layout import Layout
from caue_ehr.text.pieces import Ints, Pieces, check_length
from caue_ehr.text.sentences import sentence_starts

logger = logging.getLogger(__name__)

TAGGER_FOLDER = "tagger"
INSTALLED_HOME = Path(sys.prefix, "share", "caue-ehr")
"""`make install` and the Dockerfile compile the built-in tagger into this home."""


class Tagged(NamedTuple):
    mentions: pa.Table
    """As `Tagger.find` gives them."""
    facts: pa.Table
    """FACT_ROWS."""


class Tagger:
    def __init__(
        self,
        vocabulary: Vocabulary,
        dictionary: Dictionary,
        fingerprint: str,
        corrections: Sequence[Correction] = (),
        tables: RuleTables | None = None,
        weights: Weights | None = None,
    ) -> None:
        """Without the tables that the fingerprint covers, it reads with this release's, and by default its weights."""
        self.weights = weights or (None if tables else builtin_weights())
        """Those of the trained reader. None is the rules alone."""
        self.vocabulary = vocabulary
        self.fingerprint = fingerprint
        self.corrections = tuple(corrections)
        self.reads_as_saved = tables is not None
        """False for a tagger that was saved under other rules. What it finds must not be mixed with what it found."""
        self._dictionary, self._tables = dictionary, tables or builtin_tables()

    @classmethod
    def compile(cls, config: ConceptsConfig | None = None, encoding: str = "utf-8") -> "Tagger":
        """The tagger that these settings describe."""
        config = config or ConceptsConfig()
        if config.vocabulary:
            return cls.of(read_vocabulary(Path(config.vocabulary), config, encoding)).corrected(config, encoding)
        if config.model:
            NormalizerManifest.read(Path(config.model))
        tagger = cls.load(Path(config.model) / TAGGER_FOLDER) if config.model else cls._builtin()
        if config.types:
            tagger = cls._of(tagger.vocabulary.of_types(config.types), tagger.corrections, tagger.weights)
        return tagger.corrected(config, encoding)

    def corrected(self, config: ConceptsConfig, encoding: str) -> "Tagger":
        """With the table of corrections that the settings name, if any. It goes before earlier corrections."""
        if not config.corrections:
            return self
        vocabulary, corrections = read_corrections(Path(config.corrections), self.vocabulary, encoding)
        return self._of(vocabulary, [*corrections, *self.corrections], self.weights)

    def with_reader(self, weights: Weights | None) -> "Tagger":
        """The same tagger with these weights for its reader of status, or with the rules alone."""
        return self._of(self.vocabulary, self.corrections, weights, self._dictionary)

    @classmethod
    def _builtin(cls) -> "Tagger":
        """The tagger of the built-in vocabulary. Unless it was installed compiled, it is kept in CAUE_HOME."""
        installed, cached = (own / "cache" / f"tagger-{builtin_fingerprint()}" for own in (INSTALLED_HOME, home()))
        for folder in (installed, cached):
            with suppress(CaueError):
                return cls.load(folder)
        logger.info("Compiling the built-in vocabulary. This happens once.")
        with without_collection():
            tagger = cls.of(builtin_vocabulary())
        # The home may be read-only, or another process may be writing the same.
        with suppress(OSError, CaueError), FolderOutput(LocalPlace.at(cached), TaggerManifest, True).staged() as result:
            tagger.save(result.local)
        return tagger

    @classmethod
    def of(cls, vocabulary: Vocabulary, corrections: Sequence[Correction] = ()) -> "Tagger":
        return cls._of(vocabulary, corrections, builtin_weights())

    @classmethod
    def _of(
        cls,
        vocabulary: Vocabulary,
        corrections: Sequence[Correction],
        weights: Weights | None,
        dictionary: Dictionary | None = None,
    ) -> "Tagger":
        dictionary = dictionary or dictionary_of(vocabulary)
        digest = hashlib.sha256(dictionary.entries.tobytes()).hexdigest()
        rules = [READING_RULES, key_rules(), asdict(builtin_tables()), weights and weights.digest]
        content = [vocabulary.digest(), digest, *map(asdict, corrections), rules]
        return cls(vocabulary, dictionary, fingerprint(content), corrections, builtin_tables(), weights)

    @cached_property
    def _finder(self) -> Finder:
        return Finder(self.vocabulary, self._dictionary, sense_rules_of(self.corrections), self._tables)

    @cached_property
    def _facts(self) -> FactReader:
        return FactReader(self.vocabulary, self._tables, site_measures(self.corrections, self.vocabulary))

    @property
    def status(self) -> StatusReader:
        return reader_of(cues_of(self.corrections), self._tables, self.weights)

    @property
    def rules(self) -> CueReader:
        """The rules for status, which a trained reader hears."""
        return cue_reader(cues_of(self.corrections), self._tables)

    def spans(self, layout: Layout) -> Spans:
        """The mentions that the reader of status is asked about."""
        return self._as_spans(self._measured(layout)[1])

    @property
    def measures(self) -> MeasureNames:
        return self._facts.measures

    def guesses(self, word: str) -> bool:
        """Whether it takes this word for a name that is only near: a slip, or a wider one."""
        return self._finder.near.has(word)

    def convert(self, value: float, unit: str, to: str, concept_id: str) -> float | None:
        """A value of this concept in another UCUM unit, or None if there is no way there."""
        return convert(value, unit, to, self._facts.measures.by_id.get(concept_id))

    def save(self, folder: Path | str) -> None:
        tables = self._tables if self.reads_as_saved else None
        parts = TaggerParts(self.vocabulary, self._dictionary, self.fingerprint, self.corrections, tables, self.weights)
        write_tagger(parts, Path(folder))

    @classmethod
    def load(cls, folder: Path | str) -> "Tagger":
        """Open a saved tagger. A process reads each saved tagger once, however many tasks ask for it."""
        folder = Path(folder).resolve()
        return _load(folder, TaggerManifest.read(folder).fingerprint)

    def tag(self, text: str) -> list[Mention]:
        """The mentions in one text, in order."""
        check_length(len(text))
        pieces = Pieces([mark_dates(text)])
        return self._records(text, self.find(pieces, sentence_starts(pieces)))

    def read(self, text: str, day: date | None = None) -> Reading:
        """The mentions, sentences, facts, quantities and relations. "3 weeks ago" counts from the note's day."""
        check_length(len(text))
        pieces = Pieces([mark_dates(text)])
        sentences = sentence_starts(pieces)
        measured, spans, found = self._found(pieces, sentences)
        rows, dates = self._facts.facts(measured, spans, found, [day], [None])
        facts = [
            Fact(**row | {"status": FactStatus(row["status"])}) for row in rows.drop_columns("text_id").to_pylist()
        ]
        shift = int(pieces.text_starts[0])
        times = [(own.start, own.end) for own in dates] + unplaced_times(measured.page.text)
        times = [(start - shift, end - shift) for start, end in times]
        sides = pieces.starts[sentences], pieces.ends[np.roll(sentences, -1) - 1]
        bounds = list(zip(*((side - shift).tolist() for side in sides), strict=True))
        return complete(blank_identifiers(text), bounds, self._records(text, found), facts, times, self.vocabulary)

    def _records(self, text: str, found: pa.Table) -> list[Mention]:
        found = found.append_column("name", self.vocabulary.preferred_names.take(found["concept"]))
        found = found.append_column("types", self.vocabulary.column("types").take(found["concept"]))
        blanked = blank_identifiers(text)
        return [
            Mention(**row | {"types": tuple(row["types"]), "text": blanked[row["start"] : row["end"]], "cues": cues})
            for row in found.drop_columns(["concept", "text_id"]).to_pylist()
            for cues in [tuple(CueSpan(**cue) for cue in row["cues"])]
        ]

    def find(self, pieces: Pieces, sentences: Ints) -> pa.Table:
        """The mentions in a batch: Mention's fields but `name` and `types`, the concept's row, and `text_id`."""
        return self._found(pieces, sentences)[2]

    def find_facts(
        self, pieces: Pieces, sentences: Ints, days: Sequence[date | None], births: Sequence[date | None] | None = None
    ) -> Tagged:
        """The mentions and the facts of a batch, given each text's day. A birth date goes before an age in the text."""
        births = births or [None] * len(days)
        years = [(day - born).days / 365.25 if day and born else np.nan for day, born in zip(days, births, strict=True)]
        measured, spans, found = self._found(pieces, sentences, np.array(years, float))
        return Tagged(found, self._facts.facts(measured, spans, found, days, births)[0])

    def _measured(self, layout: Layout, years: np.typing.NDArray[np.float64] | None = None) -> tuple[Measured, Matches]:
        spans = self._finder.find(layout)
        measured = self._facts.measure(layout, spans, years)
        return measured, self._finder.findings.measured(measured, spans)

    def _as_spans(self, matches: Matches) -> Spans:
        return Spans(matches.firsts, matches.stops, self.vocabulary.roles[matches.concepts])

    @cached_property
    def _corrected_concepts(self) -> Ints:
        """A site has said what their names mean, so no mention of them is dropped as misread."""
        return self.vocabulary.rows([own.meaning for own in self.corrections if own.action != "cue"])

    def _found(
        self, pieces: Pieces, sentences: Ints, years: np.typing.NDArray[np.float64] | None = None
    ) -> tuple[Measured, Matches, pa.Table]:
        layout = Layout(pieces, sentences)
        measured, spans = self._measured(layout, years)
        statuses = self.status.columns(layout, self._as_spans(spans))
        kept = ~np.asarray(statuses.pop("misread")) | np.isin(spans.concepts, self._corrected_concepts)
        firsts, stops, concepts, _ = spans = spans.take(kept)
        text_ids, starts, ends = pieces.text_ids[firsts], pieces.starts[firsts], pieces.ends[stops - 1]
        first_sentences = np.searchsorted(sentences, pieces.first_pieces)
        return (
            measured,
            spans,
            pa.table(
                {
                    "text_id": text_ids,
                    "concept": concepts,
                    "concept_id": self.vocabulary.column("concept_id").take(concepts),
                    "start": starts - pieces.text_starts[text_ids],
                    "end": ends - pieces.text_starts[text_ids],
                    "text": pieces.slices(starts, ends),
                    "sentence": layout.sentence_ids[firsts] - first_sentences[text_ids],
                    **{name: pa.array(column).filter(kept) for name, column in statuses.items()},
                }
            ),
        )


def configured_vocabulary(config: ConceptsConfig, encoding: str) -> Vocabulary:
    """The vocabulary that the settings name. Without the corrections, which are the tagger's."""
    if config.vocabulary:
        return read_vocabulary(Path(config.vocabulary), config, encoding)
    return Tagger.compile(replace(config, corrections=None)).vocabulary


@lru_cache(maxsize=2)
def _load(folder: Path, fingerprint: str) -> Tagger:
    return Tagger(*read_tagger(folder))
