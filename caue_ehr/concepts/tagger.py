"""From text to mentions of concepts."""

import gc
import hashlib
import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa

from caue_ehr.concepts.mention import CueSpan, Mention
from caue_ehr.concepts.normalizer.normalizer_manifest import NormalizerManifest
from caue_ehr.concepts.reading import Reading, complete
from caue_ehr.concepts.status.flagging import StatusReader, status_reader
from caue_ehr.concepts.status.reach import Spans
from caue_ehr.concepts.tagging.corrections import Correction, cues_of, read_corrections, sense_rules_of
from caue_ehr.concepts.tagging.dictionary import ENTRIES, Dictionary, make_entries
from caue_ehr.concepts.tagging.finder import Finder
from caue_ehr.concepts.tagging.keys import key_rules
from caue_ehr.concepts.vocabularies.builtin import builtin_versions, builtin_vocabulary
from caue_ehr.concepts.vocabularies.vocabulary import Vocabulary
from caue_ehr.concepts.vocabularies.vocabulary_files import read_vocabulary
from caue_ehr.config.concepts import ConceptsConfig
from caue_ehr.errors import CaueError
from caue_ehr.storage.damage import stored_file
from caue_ehr.storage.fingerprints import fingerprint
from caue_ehr.storage.home import home
from caue_ehr.storage.manifests import Manifest
from caue_ehr.storage.outputs import FolderOutput
from caue_ehr.storage.places import LocalPlace
from caue_ehr.text.identifiers import blank_identifiers, mark_dates
from caue_ehr.text.layout import Layout
from caue_ehr.text.pieces import Ints, Pieces, check_length
from caue_ehr.text.sentences import sentence_starts

logger = logging.getLogger(__name__)

TAGGER_FOLDER = "tagger"
VOCABULARY_FILE = "vocabulary.parquet"
DICTIONARY_FILE = "dictionary.npy"
INSTALLED_HOME = Path(sys.prefix, "share", "caue-ehr")
"""`make install` and the Dockerfile compile the built-in tagger into this home."""
_COMPILED_FROM = (
    "text/pieces.py text/stems.py text/phrases.py concepts/tables/* concepts/roles.py concepts/vocabularies/*.py "
    "concepts/tagging/dictionary.py concepts/tagging/keys.py concepts/tagging/lab_results.py "
    "concepts/tagging/sense_rules.py"
)


@dataclass(frozen=True, kw_only=True)
class TaggerManifest(Manifest):
    kind: str = "tagger"
    format_version: int = 2
    fingerprint: str
    versions: dict[str, str]
    key_rules: str | None = None
    corrections: list[Correction] = field(default_factory=list)


class Tagger:
    def __init__(
        self, vocabulary: Vocabulary, dictionary: Dictionary, fingerprint: str, corrections: Sequence[Correction] = ()
    ) -> None:
        self.vocabulary = vocabulary
        self.fingerprint = fingerprint
        self.corrections = tuple(corrections)
        self._dictionary = dictionary

    @classmethod
    def compile(cls, config: ConceptsConfig | None = None) -> "Tagger":
        """The tagger that these settings describe."""
        config = config or ConceptsConfig()
        if config.vocabulary:
            return cls.of(read_vocabulary(Path(config.vocabulary), config)).corrected(config)
        if config.model:
            NormalizerManifest.read(Path(config.model))
        tagger = cls.load(Path(config.model) / TAGGER_FOLDER) if config.model else cls._builtin()
        if config.types:
            tagger = cls.of(tagger.vocabulary.of_types(config.types), tagger.corrections)
        return tagger.corrected(config)

    def corrected(self, config: ConceptsConfig) -> "Tagger":
        """With the table of corrections that the settings name, if any. It goes before earlier corrections."""
        if not config.corrections:
            return self
        vocabulary, corrections = read_corrections(Path(config.corrections), self.vocabulary, config.encoding)
        return self.of(vocabulary, [*corrections, *self.corrections])

    @classmethod
    def _builtin(cls) -> "Tagger":
        """The tagger of the built-in vocabulary. Unless it was installed compiled, it is kept in CAUE_HOME."""
        installed, cached = (own / "cache" / f"tagger-{_rules_fingerprint()}" for own in (INSTALLED_HOME, home()))
        for folder in (installed, cached):
            with suppress(CaueError):
                return cls.load(folder)
        logger.info("Compiling the built-in vocabulary. This happens once.")
        with _without_collection():
            tagger = cls.of(builtin_vocabulary())
        # The home may be read-only, or another process may be writing the same.
        with suppress(OSError, CaueError), FolderOutput(LocalPlace.at(cached), TaggerManifest, True).staged() as result:
            tagger.save(result.local)
        return tagger

    @classmethod
    def of(cls, vocabulary: Vocabulary, corrections: Sequence[Correction] = ()) -> "Tagger":
        concepts, names = vocabulary.flat("names")
        weights = (np.diff(concepts, prepend=-1) > 0).astype(np.float32)
        dictionary = Dictionary(make_entries(names.to_pylist(), concepts, weights, vocabulary.roles[concepts]))
        digest = hashlib.sha256(dictionary.entries.tobytes()).hexdigest()
        content = [vocabulary.digest(), digest, *map(asdict, corrections)]
        return cls(vocabulary, dictionary, fingerprint(content), corrections)

    @cached_property
    def _finder(self) -> Finder:
        return Finder(self.vocabulary, self._dictionary, sense_rules_of(self.corrections))

    @property
    def status(self) -> StatusReader:
        return status_reader(cues_of(self.corrections))

    def save(self, folder: Path | str) -> None:
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        self.vocabulary.write(folder / VOCABULARY_FILE)
        np.save(folder / DICTIONARY_FILE, self._dictionary.entries)
        TaggerManifest(
            fingerprint=self.fingerprint,
            versions=self.vocabulary.versions,
            key_rules=key_rules(),
            corrections=list(self.corrections),
        ).write(folder)

    @classmethod
    def load(cls, folder: Path | str) -> "Tagger":
        """Open a saved tagger. A process reads each saved tagger once, however many tasks ask for it."""
        folder = Path(folder).resolve()
        return _load(folder, TaggerManifest.read(folder).fingerprint)

    def tag(self, text: str) -> list[Mention]:
        """The mentions in one text, in order."""
        return self._sentences_and_mentions(text)[1]

    def read(self, text: str) -> Reading:
        """The mentions, and also sentences, times, doses, values and relations."""
        return complete(blank_identifiers(text), *self._sentences_and_mentions(text), self.vocabulary)

    def _sentences_and_mentions(self, text: str) -> tuple[list[tuple[int, int]], list[Mention]]:
        check_length(len(text))
        pieces = Pieces([mark_dates(text)])
        sentences = sentence_starts(pieces)
        found = self.find(pieces, sentences)
        found = found.append_column("name", self.vocabulary.preferred_names.take(found["concept"]))
        found = found.append_column("types", self.vocabulary.column("types").take(found["concept"]))
        blanked = blank_identifiers(text)
        mentions = [
            Mention(**row | {"types": tuple(row["types"]), "text": blanked[row["start"] : row["end"]], "cues": cues})
            for row in found.drop_columns(["concept", "text_id"]).to_pylist()
            for cues in [tuple(CueSpan(**cue) for cue in row["cues"])]
        ]
        sides = pieces.starts[sentences], pieces.ends[np.roll(sentences, -1) - 1]
        return list(zip(*((side - pieces.text_starts[0]).tolist() for side in sides), strict=True)), mentions

    def find(self, pieces: Pieces, sentences: Ints) -> pa.Table:
        """The mentions in a batch: Mention's fields but `name` and `types`, the concept's row, and `text_id`."""
        layout = Layout(pieces, sentences)
        firsts, stops, concepts, _ = self._finder.find(layout)
        text_ids, starts, ends = pieces.text_ids[firsts], pieces.starts[firsts], pieces.ends[stops - 1]
        first_sentences = np.searchsorted(sentences, pieces.first_pieces)
        return pa.table(
            {
                "text_id": text_ids,
                "concept": concepts,
                "concept_id": self.vocabulary.column("concept_id").take(concepts),
                "start": starts - pieces.text_starts[text_ids],
                "end": ends - pieces.text_starts[text_ids],
                "text": pieces.slices(starts, ends),
                "sentence": layout.sentence_ids[firsts] - first_sentences[text_ids],
                **self.status.columns(layout, Spans(firsts, stops, self.vocabulary.roles[concepts])),
            }
        )


def configured_vocabulary(config: ConceptsConfig) -> Vocabulary:
    """The vocabulary that the settings name. Without the corrections, which are the tagger's."""
    if config.vocabulary:
        return read_vocabulary(Path(config.vocabulary), config)
    return Tagger.compile(replace(config, corrections=None)).vocabulary


@lru_cache(maxsize=2)
def _load(folder: Path, fingerprint: str) -> Tagger:
    manifest = TaggerManifest.open(folder)
    vocabulary = Vocabulary.read(folder / VOCABULARY_FILE, manifest.versions)
    if manifest.key_rules != key_rules():  # Another release or stemmer made the keys, but names last.
        return Tagger(vocabulary, Tagger.of(vocabulary)._dictionary, fingerprint, manifest.corrections)
    with stored_file(folder / DICTIONARY_FILE) as path:
        entries = np.load(path, allow_pickle=False).astype(ENTRIES, casting="equiv", copy=False)
    return Tagger(vocabulary, Dictionary(entries), fingerprint, manifest.corrections)


@contextmanager
def _without_collection() -> Iterator[None]:
    """Compiling makes millions of small objects, and looking for cycles among them would take a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _rules_fingerprint() -> str:
    """Of all that the built-in tagger is compiled from: packages, code and tables."""
    package = Path(__file__).parents[1]
    files = sorted(path for pattern in _COMPILED_FROM.split() for path in package.glob(pattern))
    code = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
    return fingerprint([code, builtin_versions(), key_rules()])
