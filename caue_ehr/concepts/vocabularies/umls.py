"""The UMLS Metathesaurus, streamed from its RRF files."""

import logging
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from caue_ehr.concepts.vocabularies.vocabulary import Concept
from caue_ehr.config.concepts import ConceptsConfig
from caue_ehr.errors import CaueError
from caue_ehr.ingest.text_files import read_lines

COLUMNS = {"MRCONSO": 18, "MRSTY": 6, "MRREL": 16}
TREATS = ("may_treat", "may_prevent", "may_diagnose")
SUPPRESS = 16
_CUI = re.compile(r"[A-Z]+\d+")
CODES = {
    "MRCONSO": {"SUPPRESS": (SUPPRESS, re.compile("[NOEY]")), "CUI": (0, _CUI), "LAT": (1, re.compile("[A-Z]{3}"))},
    "MRSTY": {"CUI": (0, _CUI), "TUI": (1, re.compile(r"T\d+"))},
    "MRREL": {"CUI1": (0, _CUI), "REL": (3, re.compile("[A-Z]*"))},
}
"""The fields that rows are joined and chosen by, each with its place and shape. Another spelling would lose the row."""

logger = logging.getLogger(__name__)


def read_umls(folder: Path, config: ConceptsConfig) -> list[Concept]:
    """Read a UMLS folder. MRCONSO is needed, and MRSTY to filter by type. Types are kept as TUIs, such as T184."""
    folder = folder / "META" if (folder / "META").is_dir() else folder
    if not _parts(folder, "MRCONSO"):
        raise CaueError(f"{folder}: has no MRCONSO.RRF. A vocabulary is a UMLS folder or one file.")
    concepts = _named(folder, config, _typed(folder, config))
    for table, lacking in (("MRSTY", "types"), ("MRREL", "parents")):
        if _parts(folder, table) and not any(_rows(folder, table)):
            logger.warning("%s: %s.RRF is empty, so the concepts have no %s.", folder, table, lacking)
    for row in _rows(folder, "MRREL"):
        # REL and RELA say what the second concept is to the first.
        first, relation, second, label, source = row[0], row[3], row[4], row[7], row[10]
        if first in concepts and second in concepts and first != second:
            if relation == "PAR" and (not config.sources or source in config.sources):
                _add(concepts[first].parents, concepts[second].concept_id)
            elif label in TREATS:
                _add(concepts[second].treats, concepts[first].concept_id)
    return list(concepts.values())


def _typed(folder: Path, config: ConceptsConfig) -> dict[str, list[str]]:
    """The types of each concept that has a wanted one."""
    wanted = {kind.lower() for kind in config.types}
    types: dict[str, list[str]] = {}
    kept, seen = set(), set()
    for cui, code, _, name, *_ in _rows(folder, "MRSTY"):
        types.setdefault(cui, []).append(sys.intern(code))
        if found := wanted & {code.lower(), name.lower()}:
            kept.add(cui)
            seen |= found
    if unknown := [kind for kind in config.types if kind.lower() not in seen]:
        raise CaueError(f'{folder}: MRSTY.RRF has no type "{unknown[0]}". Give a TUI such as T047, or a full name.')
    return {cui: types[cui] for cui in kept} if wanted else types


def _named(folder: Path, config: ConceptsConfig, types: dict[str, list[str]]) -> dict[str, Concept]:
    concepts: dict[str, Concept] = {}
    languages, sources = set(), set()
    for row in _rows(folder, "MRCONSO"):
        cui, language, source, name = row[0], row[1], row[11], row[14].strip()
        languages.add(language)
        sources.add(source)
        if (
            name
            and (not config.languages or language in config.languages)
            and (not config.sources or source in config.sources)
            and (config.suppressed or row[SUPPRESS] == "N")
            and (not config.types or cui in types)
        ):
            if cui not in concepts:
                concepts[cui] = Concept(cui, [], types.get(cui, []))
            names = concepts[cui].names
            names.insert(0 if (row[2], row[4], row[6]) == ("P", "PF", "Y") else len(names), name)
    if not languages:
        raise CaueError(f"{folder}: MRCONSO.RRF is empty.")
    for kind, wanted, found in (("language", config.languages, languages), ("source", config.sources, sources)):
        if unknown := [value for value in wanted if value not in found]:
            raise CaueError(f'{folder}: MRCONSO.RRF has no {kind} "{unknown[0]}"; it has {", ".join(sorted(found))}.')
    return concepts


def _add(values: list[str], value: str) -> None:
    """MRREL repeats a link for each source that has it, in adjacent rows."""
    if value not in values[-1:]:
        values.append(value)


def _parts(folder: Path, table: str) -> list[Path]:
    """The whole file, or else its pieces: MRCONSO.RRF.aa.gz, MRCONSO.RRF.ab.gz."""
    named = re.compile(rf"{table}\.RRF(\.[a-z]{{2}})??(\.gz)?", re.IGNORECASE)
    pieces = {path: found[1] for path in sorted(folder.iterdir()) if (found := named.fullmatch(path.name))}
    return [path for path, piece in pieces.items() if not piece][:1] or list(pieces)


def _rows(folder: Path, table: str) -> Iterator[list[str]]:
    """Split by hand, because RRF has no quoting."""
    if not (parts := _parts(folder, table)):
        return
    width, source = COLUMNS[table], f"{parts[0]}{' with its later pieces' * (len(parts) > 1)}"
    for number, line in enumerate(read_lines(parts[0], "utf-8", parts[1:]), 1):
        if len(row := line.split("|")) == width + 1:
            for name, (place, shape) in CODES[table].items():
                if not shape.fullmatch(row[place]):
                    raise CaueError(f"{source}: line {number}: {name} is not as UMLS writes it. Was the file edited?")
            yield row
        elif line.strip():
            raise CaueError(
                f"{source}: line {number}: {len(row) - 1} fields where {table} has {width}. "
                "The file is cut off, or is not in RRF format."
            )
