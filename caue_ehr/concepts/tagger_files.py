"""What a tagger is made of, and how that is stored."""

import hashlib
import json
import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from caue_ehr.concepts.status.weights import WEIGHTS_FILE, Weights
from caue_ehr.concepts.tagging.corrections import Correction
from caue_ehr.concepts.tagging.dictionary import ENTRIES, Dictionary, make_entries
from caue_ehr.concepts.tagging.keys import key_rules
from caue_ehr.concepts.vocabularies.builtin import builtin_versions
from caue_ehr.concepts.vocabularies.vocabulary import Vocabulary
from caue_ehr.concepts.wordlists import RuleTables
from caue_ehr.storage.damage import stored_file
from caue_ehr.storage.fingerprints import fingerprint
from caue_ehr.storage.manifests import Manifest, typed

logger = logging.getLogger(__name__)

VOCABULARY_FILE = "vocabulary.parquet"
DICTIONARY_FILE = "dictionary.npy"
TABLES_FILE = "tables.json"
READING_RULES = 3
"""Raise it with any change to what code reads from a note, or to the layout of a table of RuleTables."""
_COMPILED_FROM = (
    "text/pieces.py text/stems.py text/phrases.py concepts/tables/* concepts/roles.py concepts/vocabularies/*.py "
    "concepts/tagging/dictionary.py concepts/tagging/keys.py concepts/tagging/lab_findings.py "
    "concepts/tagging/sense_rules.py concepts/facts/measures.py concepts/status/reader.npz"
)


@dataclass(frozen=True, kw_only=True)
class TaggerManifest(Manifest):
    kind: str = "tagger"
    format_version: int = 2
    fingerprint: str
    versions: dict[str, str]
    key_rules: str | None = None
    reading_rules: int | None = None
    reader: str | None = None
    """The digest of the trained reader's weights. None is the rules alone."""
    corrections: list[Correction] = field(default_factory=list)


class TaggerParts(NamedTuple):
    vocabulary: Vocabulary
    dictionary: Dictionary
    fingerprint: str
    corrections: Sequence[Correction]
    tables: RuleTables | None
    """None if they were saved under other rules."""
    weights: Weights | None


def write_tagger(parts: TaggerParts, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    parts.vocabulary.write(folder / VOCABULARY_FILE)
    np.save(folder / DICTIONARY_FILE, parts.dictionary.entries)
    if parts.tables:
        (folder / TABLES_FILE).write_text(json.dumps(asdict(parts.tables)), encoding="utf-8")
    if parts.weights:
        (folder / WEIGHTS_FILE).write_bytes(parts.weights.content)
    TaggerManifest(
        fingerprint=parts.fingerprint,
        versions=parts.vocabulary.versions,
        key_rules=key_rules(),
        reading_rules=READING_RULES if parts.tables else None,
        reader=parts.weights.digest if parts.weights else None,
        corrections=list(parts.corrections),
    ).write(folder)


def read_tagger(folder: Path) -> TaggerParts:
    manifest = TaggerManifest.open(folder)
    vocabulary = Vocabulary.read(folder / VOCABULARY_FILE, manifest.versions)
    has_same_keys, tables, weights = manifest.key_rules == key_rules(), None, None
    if has_same_keys and manifest.reading_rules == READING_RULES:
        with stored_file(folder / TABLES_FILE) as path:
            tables = typed(RuleTables, json.loads(path.read_bytes()))
    else:
        logger.info("%s was saved by another release. It keeps its names, and reads by this release's rules.", folder)
    if manifest.reader:
        with stored_file(folder / WEIGHTS_FILE) as path:
            if (weights := Weights(path.read_bytes())).digest != manifest.reader:
                raise ValueError("it is not the file that was saved")
    if has_same_keys:
        with stored_file(folder / DICTIONARY_FILE) as path:
            dictionary = Dictionary(np.load(path, allow_pickle=False).astype(ENTRIES, casting="equiv", copy=False))
    else:  # Another release or stemmer made the keys, but names last.
        dictionary = dictionary_of(vocabulary)
    return TaggerParts(vocabulary, dictionary, manifest.fingerprint, manifest.corrections, tables, weights)


def dictionary_of(vocabulary: Vocabulary) -> Dictionary:
    concepts, names = vocabulary.flat("names")
    is_preferred = (np.diff(concepts, prepend=-1) > 0).astype(np.float32)
    return Dictionary(make_entries(names.to_pylist(), concepts, is_preferred, vocabulary.roles[concepts]))


def builtin_fingerprint() -> str:
    """Of all that the built-in tagger is compiled from: packages, code and tables."""
    package = Path(__file__).parents[1]
    files = sorted(path for pattern in _COMPILED_FROM.split() for path in package.glob(pattern))
    code = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
    return fingerprint([code, builtin_versions(), key_rules(), READING_RULES])
