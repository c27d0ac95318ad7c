"""OMOP's ids for concepts, from the user's download of Athena."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path, PurePath
from typing import IO, Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as csv

from caue_ehr.concepts.roles import Role, role_of
from caue_ehr.concepts.vocabularies.merging import plain_title
from caue_ehr.concepts.vocabularies.vocabulary import Concept
from caue_ehr.errors import CaueError
from caue_ehr.ingest.archives import open_archive
from caue_ehr.ingest.values import plain_names

VOCABULARIES = {"icd9proc": "ICD9Proc", "hp": "HPO", "snomedct": "SNOMED"} | {
    name.lower(): name for name in ("ICD10CM", "ICD10PCS", "ICD9CM", "MeSH", "SNOMED", "RxNorm", "LOINC", "ATC")
}
"""The prefix of our ids, to Athena's `vocabulary_id`."""
DOMAINS = {
    Role.PROBLEM: ("Condition", "Observation"),
    Role.NORMAL: ("Condition", "Observation"),
    Role.DRUG: ("Drug",),
    Role.PROCEDURE: ("Procedure",),
    Role.TEST: ("Measurement", "Procedure"),
    Role.ORGANISM: ("Observation",),
    Role.SITE: ("Spec Anatomic Site",),
}
NAMED_IN = ("SNOMED", "RxNorm", "MeSH")
CONCEPT_COLUMNS = ["concept_id", "concept_name", "domain_id", "vocabulary_id", "standard_concept", "concept_code"]
LINK_COLUMNS = ["concept_id_1", "concept_id_2", "relationship_id", "invalid_reason"]
LINKS = ("Maps to", "Maps to value")
KEYWORD_COLUMNS = {"domain_id", "vocabulary_id", "standard_concept", "relationship_id", "invalid_reason"}
KEYWORDS = pa.array(sorted({"", "S", *LINKS, *VOCABULARIES.values(), *chain(*DOMAINS.values())}))
"""The values that rows are chosen by. They are recognised by their letters, and all others are read as null."""


class OmopIds(NamedTuple):
    source: int = 0
    standard: tuple[int, ...] = (0,)
    values: tuple[int, ...] = ()
    """What the standard concept is about: Z88.0 maps to an allergy to a drug, with penicillin as its value."""

    def pairs(self) -> list[tuple[int, int | None]]:
        """Each standard concept with each value, as OMOP's own tables take them."""
        return [(standard, value) for standard in self.standard for value in self.values or (None,)]


def map_concepts(concepts: Sequence[Concept], athena: Path) -> list[OmopIds]:
    """By code if a concept has one that Athena knows, or else by its exact title within a fitting domain."""
    codes = [[code for key in (own.concept_id, *own.other_ids) if (code := code_in_athena(key))] for own in concepts]
    titles = plain_names(pa.array([plain_title(own.names[0]) for own in concepts], pa.string())).to_pylist()
    wanted = pc.field("concept_code").isin(pa.array([code for own in codes for _, code in own], pa.string()))
    wanted |= pc.field("vocabulary_id").isin(NAMED_IN) & pc.field("concept_name").isin(titles)
    rows = list(_rows(athena, "CONCEPT.csv", CONCEPT_COLUMNS, wanted))

    targets = defaultdict(
        set, {row["concept_id"]: {row["concept_id"]} for row in rows if row["standard_concept"] == "S"}
    )
    others = pa.array([row["concept_id"] for row in rows if row["standard_concept"] != "S"], pa.int64())
    links = pc.field("relationship_id").isin(LINKS) & (pc.field("invalid_reason") == "")
    values = defaultdict[int | None, set[int]](set)
    for link in _rows(athena, "CONCEPT_RELATIONSHIP.csv", LINK_COLUMNS, links & pc.field("concept_id_1").isin(others)):
        (targets if link["relationship_id"] == "Maps to" else values)[link["concept_id_1"]].add(link["concept_id_2"])

    by_code = {(row["vocabulary_id"], row["concept_code"]): row["concept_id"] for row in rows}
    by_title = defaultdict(list)
    for row in rows:
        if row["vocabulary_id"] in NAMED_IN and targets[row["concept_id"]]:
            by_title[row["concept_name"], row["domain_id"], row["standard_concept"] == "S"].append(row["concept_id"])

    mapped = []
    for concept, own_codes, title in zip(concepts, codes, titles, strict=True):
        coded = [by_code[code] for code in own_codes if code in by_code]
        domains = [domain for role in role_of(concept.types) or Role.PROBLEM for domain in DOMAINS[role]]
        named = next(filter(None, (by_title[title, domain, kind] for kind in (True, False) for domain in domains)), [])
        # ICD files "tricuspid regurgitation" as rheumatic, so a standard concept of the very title goes first.
        found = next((key for key in (*named * (len(named) == 1), *coded) if targets[key]), None)
        standard = tuple(sorted(targets[found])) if found else (0,)
        mapped.append(OmopIds(coded[0] if coded else found or 0, standard, tuple(sorted(values[found]))))
    return mapped


def code_in_athena(concept_id: str) -> tuple[str, str] | None:
    """Its vocabulary and its code."""
    prefix, _, code = concept_id.partition(":")
    vocabulary = VOCABULARIES.get(prefix.lower())
    return (vocabulary, f"HP_{code}" if vocabulary == "HPO" else code) if vocabulary else None


def _keywords(column: pa.Array) -> pa.Array:
    encoded = column.dictionary_encode()
    letters = (pc.replace_substring_regex(plain_names(own), r"\W", "") for own in (encoded.dictionary, KEYWORDS))
    return KEYWORDS.take(pc.index_in(*letters)).take(encoded.indices)


def _rows(athena: Path, name: str, columns: list[str], wanted: pc.Expression) -> Iterator[dict[str, Any]]:
    """With names in lower case. Athena's files are tab-separated and unquoted: a name may start with a lone quote."""
    types = {column: pa.int64() if column.startswith("concept_id") else pa.string() for column in columns}
    with ExitStack() as stack:
        file = _open(athena, name, stack)
        header = file.readline(1000).decode("utf-8-sig", "replace").lower().split("\t")
        try:
            for batch in csv.open_csv(
                file,
                csv.ReadOptions(column_names=[column.strip() for column in header]),
                csv.ParseOptions(delimiter="\t", quote_char=False),
                csv.ConvertOptions(column_types=types, include_columns=columns),
            ):
                cells = dict(zip(columns, batch.columns, strict=True))
                for column in KEYWORD_COLUMNS & cells.keys():
                    cells[column] = _keywords(cells[column])
                if "concept_name" in cells:
                    cells["concept_name"] = plain_names(cells["concept_name"])
                yield from pa.table(cells).filter(wanted).to_pylist()
        except pa.ArrowException as error:
            cause = str(error).partition("\n")[0][:200].rstrip(".")
            raise CaueError(f"{athena / name}: not as Athena writes it, with tabs and no quotes ({cause}).") from None


def _open(athena: Path, name: str, stack: ExitStack) -> IO[bytes]:
    if athena.is_dir():
        if found := [path for path in athena.iterdir() if path.name.lower() == name.lower()]:
            return stack.enter_context(found[0].open("rb"))
    else:
        archive = stack.enter_context(open_archive(athena, str(athena)))
        if members := [own for own in archive.namelist() if PurePath(own).name.lower() == name.lower()]:
            return stack.enter_context(archive.open(members[0]))
    raise CaueError(f"{athena}: holds no {name}. Name the zip that Athena gave you, or the folder that it unpacks to.")
