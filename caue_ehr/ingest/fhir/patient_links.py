"""Which Patient resources are one person, and what is known of that person."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime

import pyarrow as pa

from caue_ehr.ingest.engine import R, Row
from caue_ehr.ingest.fhir.resource_rows import RESOURCES
from caue_ehr.ingest.values import TIME

LINKS = pa.schema([(name, pa.string()) for name in ("subject_id", "other", "type")])
PERSONS = pa.schema(
    [
        ("subject_id", pa.string()),
        ("person", pa.string()),
        ("aliases", pa.list_(pa.string())),  # All of the person's ids
        ("person_birth", TIME),
        ("person_sex", pa.string()),
        ("person_died", pa.bool_()),
        ("death", TIME),  # The earliest moment at which it may have been
        ("death_first_day", TIME),
        ("death_last_day", TIME),
        ("person_dropped", pa.string()),
    ]
)
UNDATED_DEATH = datetime(1800, 1, 1)


def persons(patients: R, states_deaths: bool) -> R:
    """`PERSONS`, a row for each id. `states_deaths` is whether the export says of anyone that they died or did not."""
    links = patients.each(_links, LINKS).counts(*LINKS.names)
    aliases = same_people(links)

    def with_person(row: Row) -> Iterator[Row]:
        name = row["address"].partition("/")[2]
        yield row | {"subject_id": name, "person": aliases.get(name, [name])[0]}

    def merged(rows: list[Row]) -> Iterator[Row]:
        names = aliases.get(rows[0]["person"], [rows[0]["person"]])
        person = _person(names, {row["subject_id"]: row for row in rows}, states_deaths)
        return (person | {"subject_id": name} for name in names)

    return patients.each(with_person, RESOURCES.append(PERSONS.field("person"))).grouped("person", merged, PERSONS)


def same_people(links: Iterable[tuple[str, ...]]) -> dict[str, list[str]]:
    """For each linked id all the ids of its person, and first the one that is in use."""
    neighbours, retired = defaultdict(set), set()
    for own, other, kind in links:
        neighbours[own].add(other)
        neighbours[other].add(own)
        retired |= {"replaced-by": {own}, "refer": {own}, "replaces": {other}}.get(kind, set())
    aliases: dict[str, list[str]] = {}
    for start in neighbours:
        if start not in aliases:
            found, waiting = {start}, [start]
            while waiting:
                waiting += (new := neighbours[waiting.pop()] - found)
                found |= new
            aliases |= dict.fromkeys(found, sorted(found, key=lambda name: (name in retired, name)))
    return aliases


def _links(patient: Row) -> Iterator[Row]:
    return (link | {"subject_id": patient["subject_id"]} for link in patient["links"] or ())


def _person(names: Sequence[str], patients: Mapping[str, Row], states_deaths: bool) -> Row:
    """The record in use comes first. A server may delete the other after a merge, and the person stays."""
    rows = [patients[name] for name in names if name in patients]
    dead = next((row for row in rows if row["died"] and row["time"]), {})
    died = any(row["died"] for row in rows)
    return {
        "person": names[0],
        "aliases": names,
        "person_birth": next(filter(None, (row["birth"] for row in rows)), None),
        "person_sex": next(filter(None, (row["sex"] for row in rows)), None),
        "person_died": died if states_deaths else None,
        "death": dead.get("time", UNDATED_DEATH) if died else None,
        "death_first_day": dead.get("first_day"),
        "death_last_day": dead.get("last_day"),
        "person_dropped": patients.get(names[0], {}).get("dropped"),
    }
