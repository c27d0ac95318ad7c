"""From text to mentions of concepts."""

import hashlib
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pyarrow as pa

from caue_ehr import storage
from caue_ehr.concepts.builtin import builtin_versions, builtin_vocabulary
from caue_ehr.concepts.context import context_columns
from caue_ehr.concepts.dictionary import ENTRIES, Dictionary, make_entries
from caue_ehr.concepts.keys import Words
from caue_ehr.concepts.refine import follow_definitions, join_neighbours
from caue_ehr.concepts.senses import SenseChooser
from caue_ehr.concepts.vocabulary import Vocabulary
from caue_ehr.config.concepts import ConceptsConfig
from caue_ehr.errors import CaueError
from caue_ehr.text.identifiers import blank_identifiers, mark_dates
from caue_ehr.text.pieces import Ints, Pieces
from caue_ehr.text.sentences import sentence_starts

VOCABULARY_FILE = "vocabulary.parquet"
DICTIONARY_FILE = "dictionary.npy"
_COMPILED_FROM = (
    "text/pieces.py text/stems.py concepts/tables/* concepts/builtin.py concepts/dictionary.py concepts/keys.py "
    "concepts/merging.py concepts/obo.py concepts/open_sources.py concepts/tagger.py concepts/vocabulary.py"
)


@dataclass(frozen=True)
class Mention:
    concept_id: str
    name: str
    start: int
    end: int
    text: str
    sentence: int
    section: str | None
    negated: bool
    uncertain: bool
    family: bool


class Tagger:
    def __init__(self, vocabulary: Vocabulary, dictionary: Dictionary, fingerprint: str) -> None:
        self.vocabulary = vocabulary
        self.fingerprint = fingerprint
        self._dictionary = dictionary
        self._senses = SenseChooser(vocabulary)

    @classmethod
    def compile(cls, config: ConceptsConfig | None = None) -> "Tagger":
        """The tagger that these settings describe. The built-in one is kept under CAUE_HOME once compiled."""
        cached = storage.home() / "cache" / f"tagger-{_rules_fingerprint()}"
        with suppress(CaueError):
            return cls.load(cached)
        tagger = cls.of(builtin_vocabulary())
        with suppress(OSError):  # A home that cannot be written, or another process that was quicker.
            cached.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=cached.parent) as scratch:
                tagger.save(Path(scratch) / "tagger")
                shutil.move(Path(scratch) / "tagger", cached)
        return tagger

    @classmethod
    def of(cls, vocabulary: Vocabulary) -> "Tagger":
        concepts, names = vocabulary.flat("names")
        preferred = np.diff(concepts, prepend=-1) > 0
        dictionary = Dictionary(make_entries(names.to_pylist(), concepts, preferred.astype(np.float32)))
        digest = hashlib.sha256(dictionary.entries.tobytes()).hexdigest()
        return cls(vocabulary, dictionary, storage.fingerprint([vocabulary.digest(), digest]))

    def save(self, folder: Path | str) -> None:
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        self.vocabulary.write(folder / VOCABULARY_FILE)
        np.save(folder / DICTIONARY_FILE, self._dictionary.entries)
        storage.write_manifest(
            folder, "tagger", {"fingerprint": self.fingerprint, "versions": self.vocabulary.versions}
        )

    @classmethod
    def load(cls, folder: Path | str) -> "Tagger":
        """A process reads each saved tagger once, however many tasks ask for it."""
        folder = Path(folder).resolve()
        return _load(folder, storage.read_manifest(folder, "tagger").get("fingerprint"))

    def tag(self, text: str) -> list[Mention]:
        """The mentions in one text, in order."""
        pieces = Pieces([mark_dates(text)])
        found = self.find(pieces, sentence_starts(pieces))
        names = self.vocabulary.preferred_names.take(found["concept"])
        rows = found.append_column("name", names).drop_columns(["concept", "text_id"]).to_pylist()
        blanked = blank_identifiers(text)
        return [Mention(**{**row, "text": blanked[row["start"] : row["end"]]}) for row in rows]

    def find(self, pieces: Pieces, sentences: Ints) -> pa.Table:
        """The mentions in a batch: Mention's fields but `name`, the concept's row, and `text_id`."""
        words = Words(pieces, marks=True)
        matches = self._senses.choose(words, self._dictionary.find(words, sentences))
        matches = join_neighbours(words, sentences, matches, self._dictionary, self.vocabulary)
        firsts, stops, concepts, _ = follow_definitions(pieces, matches)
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
                "sentence": np.searchsorted(sentences, firsts, side="right") - 1 - first_sentences[text_ids],
                **context_columns(pieces, sentences, firsts, stops),
            }
        )


@lru_cache(maxsize=2)
def _load(folder: Path, fingerprint: str) -> Tagger:
    try:
        vocabulary = Vocabulary.read(folder / VOCABULARY_FILE, storage.read_manifest(folder, "tagger")["versions"])
        entries = np.load(folder / DICTIONARY_FILE, allow_pickle=False).astype(ENTRIES, casting="equiv", copy=False)
    except (OSError, ValueError, KeyError, TypeError, EOFError) as error:
        raise CaueError(f"{folder}: damaged tagger: {error}") from None
    return Tagger(vocabulary, Dictionary(entries), fingerprint)


def _rules_fingerprint() -> str:
    """Of all that the built-in tagger is compiled from: packages, code and tables."""
    package = Path(__file__).parents[1]
    files = sorted(path for pattern in _COMPILED_FROM.split() for path in package.glob(pattern))
    code = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
    return storage.fingerprint([code, builtin_versions(), version("pystemmer")])
