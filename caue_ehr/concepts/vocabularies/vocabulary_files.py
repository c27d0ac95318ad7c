"""A user's vocabulary, in whichever format it comes."""

import re
from itertools import chain, islice
from pathlib import Path

from caue_ehr.concepts.vocabularies.obo import parse_obo
from caue_ehr.concepts.vocabularies.term_tables import parse_medic, parse_table
from caue_ehr.concepts.vocabularies.umls import read_umls
from caue_ehr.concepts.vocabularies.vocabulary import Concept, Vocabulary
from caue_ehr.config.concepts import ConceptsConfig
from caue_ehr.errors import CaueError
from caue_ehr.ingest.table_reader import MAX_COMMENT_ROWS
from caue_ehr.ingest.text_files import read_lines, utf8_or

_OBO = re.compile(r"\s*(?:format-version:|\[Term\])")
_MEDIC = re.compile(r"[^\t,;|]++(?:\|[^\t,;|]++)*+\|\|")


def read_vocabulary(path: Path, config: ConceptsConfig, encoding: str = "utf-8") -> Vocabulary:
    """Read a vocabulary in any format.

    A folder or an RRF file is UMLS, which is UTF-8. Any other file is told by its first lines. Its version is a digest.
    """
    if not path.exists():
        raise CaueError(f"{path}: no such vocabulary file or folder.")
    if path.is_dir() or ".RRF" in path.name.upper():
        vocabulary = Vocabulary.of(read_umls(path if path.is_dir() else path.parent, config), {})
    elif config.sources:
        raise CaueError(f"{path}: not UMLS, so it has no `sources` to choose from. Unset them.")
    else:
        vocabulary = Vocabulary.of(_concepts(path, utf8_or(encoding, path)), {}).of_types(config.types)
    if not len(vocabulary):
        raise CaueError(f"{path}: holds no concept that the settings keep.")
    return Vocabulary(vocabulary.concepts, {path.resolve().name: vocabulary.digest()[:16]})


def _concepts(path: Path, encoding: str) -> list[Concept]:
    rest = read_lines(path, encoding)
    head = list(islice(rest, MAX_COMMENT_ROWS))
    lines = chain(head, rest)
    if any(map(_OBO.match, head)):
        return parse_obo(lines)
    if _MEDIC.match(next((line for line in head if line.strip() and not line.startswith("#")), "")):
        return parse_medic(lines, str(path))
    return parse_table(lines, str(path))
