"""Vocabularies as tables: CTD's, MEDIC as BioSyn ships it, and anyone's list of ids and names."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from caue_ehr.concepts.vocabulary import Concept
from caue_ehr.errors import CaueError

HEAD_LINES = 100  # CTD's header follows about 28 lines of comments.
SEPARATORS = "\t;,|"
HEADERS = {
    "id": "conceptid id cui code conceptcode diseaseid chemicalid",
    "name": "name conceptname term str label description preferredname diseasename chemicalname synonym",
    "names": "synonyms",
    "types": "types type",
    "parents": "parents parent parentids parentid",
    "other_ids": "otherids altdiseaseids",
}
CTD_TYPES = {"diseaseid": "disease", "chemicalid": "substance"}


def parse_medic(lines: Iterable[str], source: str) -> list[Concept]:
    """Lines of `id|other id||name|synonym`."""
    concepts: dict[str, Concept] = {}
    for number, line in enumerate(lines, 1):
        if line.strip() and not line.startswith("#"):
            ids, _, names = map(_listed, line.partition("||"))
            if not ids or not names:
                raise CaueError(f'{source}: line {number}: expected ids, "||" and names.')
            concept = concepts.setdefault(ids[0], Concept(ids[0], []))
            concept.names += names
            concept.other_ids += ids[1:]
    return list(concepts.values())


def parse_table(lines: Iterator[str], source: str) -> list[Concept]:
    """One row for each concept or for each name. Without a header there are two columns, the id and then a name."""
    head = list(islice(lines, HEAD_LINES))
    start, separator, header = _layout(head, source)
    places = _places(header)
    implied = [CTD_TYPES[key] for key in header if key in CTD_TYPES]
    width = max(place + 1 for place, key in enumerate(header) if key)
    concepts: dict[str, Concept] = {}
    for number, row in _rows(chain(head[start:], lines), separator, source, start):
        if row[0].startswith("#") or [_key(cell) for cell in row] == header:
            continue
        cells = {field: row[place].strip() if place < len(row) else "" for field, place in places.items()}
        if not cells["id"] or not cells["name"]:
            raise CaueError(f"{source}: line {number}: has no {'name' if cells['id'] else 'id'}.")
        if any(map(str.strip, row[width:])):
            raise CaueError(f'{source}: line {number}: too many cells. Put a name that holds "{separator}" in quotes.')
        if re.fullmatch(r"\d([.,]\d+)?[eE]\+\d+", cells["id"]):
            raise CaueError(f"{source}: line {number}: the id was rounded to {cells['id']}. Export ids as text.")
        concept = concepts.setdefault(cells["id"], Concept(cells["id"], [], list(implied)))
        concept.names.append(cells["name"])
        for field in places.keys() - {"id", "name"}:
            getattr(concept, field).extend(_listed(cells[field]))
    return list(concepts.values())


def _layout(head: Sequence[str], source: str) -> tuple[int, str, list[str]]:
    """The first line after any header, the separator, and the columns' keys."""
    readings = [
        (number, separator, next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True), []))
        for number, line in enumerate(head)
        for separator in SEPARATORS
    ]
    for number, separator, cells in readings:
        if {"id", "name"} <= _places(header := [_key(cell) for cell in cells]).keys():
            return number + 1, separator, header
    pairs = [reading for reading in readings if _is_pair(reading[2])]
    separator = max(SEPARATORS, key=[separator for _, separator, _ in pairs].count)
    rows = {number: cells for number, other, cells in pairs if other == separator}
    if rows and 2 * len(rows) >= sum(bool(_key(line)) for line in head):
        start = min(rows)
        named = _places([_key(cell) for cell in rows[start]])
        if named in ({"id": 1}, {"name": 0}):
            return start + 1, separator, ["name", "id"]
        if named in ({"id": 0}, {"name": 1}):
            return start + 1, separator, ["id", "name"]
        first, second = (sum(_id_likeness(cells[column]) for cells in rows.values()) for column in (0, 1))
        if not named and first >= max(second, len(rows)):
            return start, separator, ["id", "name"]
    raise CaueError(
        f"{source}: not a vocabulary that can be read. Expected OBO, CTD, MEDIC, a table with the columns "
        "id and name, or two columns without a header: an id, then a name."
    )


def _rows(lines: Iterable[str], separator: str, source: str, before: int) -> Iterator[tuple[int, list[str]]]:
    """A row is one line. Tab-separated files are often written without quoting, and chemical names hold quotes."""
    for number, line in enumerate(lines, before + 1):
        try:
            row = next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True), [])
        except csv.Error as error:
            if separator != "\t":
                raise CaueError(
                    f"{source}: line {number}: {error}. A row must be one line, with whole quotes."
                ) from None
            row = line.split("\t")
        if any(map(str.strip, row)):
            yield number, row


def _places(header: Sequence[str]) -> dict[str, int]:
    found = {field: [header.index(key) for key in keys.split() if key in header] for field, keys in HEADERS.items()}
    return {field: places[0] for field, places in found.items() if places}


def _key(header: str) -> str:
    return re.sub(r"[\W_]+", "", header.casefold())


def _is_pair(cells: Sequence[str]) -> bool:
    filled = [bool(cell.strip()) for cell in cells]
    return filled[:2] == [True, True] and not any(filled[2:]) and not cells[0].startswith("#")


def _id_likeness(cell: str) -> int:
    """An id is one word, and mostly has a digit."""
    return 1 + any(map(str.isdigit, cell)) if len(cell.split()) == 1 else 0


def _listed(cell: str) -> list[str]:
    return [value.strip() for value in cell.split("|") if value.strip()]
