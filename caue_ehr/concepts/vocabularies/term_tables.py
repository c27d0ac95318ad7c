"""Vocabularies as tables: CTD's, MEDIC as BioSyn ships it, and anyone's list of ids and names."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from caue_ehr.concepts.vocabularies.vocabulary import Concept
from caue_ehr.errors import CaueError
from caue_ehr.ingest.headers import Column, TableLayout
from caue_ehr.ingest.table_reader import HAS_HEADER, read_delimited
from caue_ehr.ingest.values import refuse_rows

IDS = "concept_id id cui code conceptcode diseaseid chemicalid"
NAMES = "name conceptname term str label description preferredname diseasename chemicalname synonym"
LISTS = {
    "names": "synonyms",
    "types": "types type",
    "parents": "parents parent parentids parentid",
    "other_ids": "otherids altdiseaseids",
}
CTD_TYPES = {"disease": "diseaseid", "substance": "chemicalid"}
"""Each is the type of all concepts in a table that has this column."""
LAYOUT = TableLayout(
    (
        Column("concept_id", tuple(IDS.split())),
        Column("name", tuple(NAMES.split())),
        *(Column(name, tuple(headers.split()), required=False) for name, headers in (LISTS | CTD_TYPES).items()),
    ),
    header_optional=True,
    is_term_list=True,
)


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
    concepts: dict[str, Concept] = {}
    for table in read_delimited(lines, source, LAYOUT):
        if not concepts and not table.schema.metadata[HAS_HEADER]:
            _require_ids_first(table, source)
        refuse_rows(table, table["concept_id"].is_null(), "has no id.")
        refuse_rows(table, table["name"].is_null(), "has no name.")
        implied = [kind for kind in CTD_TYPES if kind in table.column_names]
        for row in table.to_pylist():
            concept = concepts.setdefault(row["concept_id"], Concept(row["concept_id"], [], list(implied)))
            concept.names.append(row["name"])
            for field in LISTS:
                getattr(concept, field).extend(_listed(row.get(field) or ""))
    return list(concepts.values())


def _require_ids_first(table: pa.Table, source: str) -> None:
    first, second = (
        sum(_id_likeness(cell or "") for cell in table[name].to_pylist()) for name in ("concept_id", "name")
    )
    if first < max(second, len(table)):
        raise CaueError(
            f"{source}: not a vocabulary that can be read. Expected OBO, CTD, MEDIC, a table with the columns "
            "id and name, or two columns without a header: an id, then a name."
        )


def _id_likeness(cell: str) -> int:
    """How much a cell looks like an id, from 0 to 2. An id is one word, and mostly has a digit."""
    return 1 + any(map(str.isdigit, cell)) if len(cell.split()) == 1 else 0


def _listed(cell: str) -> list[str]:
    return [value.strip() for value in cell.split("|") if value.strip()]
