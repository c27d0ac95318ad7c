"""Who the synthetic patients are, and what brings them to hospital."""

import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from random import Random
from typing import Any

import yaml

COMORBIDITY = 2.5  # How many times as likely a condition is for each one that it goes with


@dataclass(frozen=True, eq=False)
class Condition:
    rate: float
    goes_with: list[str]
    risk: float
    icd9: list[str]
    icd10: list[str]
    operation: str | None
    criterion: str | None
    words: dict[str, list[str]]
    """By slot: name, symptom, finding, drug, procedure."""


@dataclass(frozen=True)
class Person:
    sex: str
    age: int
    chronic: dict[str, Condition]


@dataclass(frozen=True)
class Episode:
    """One stay. Notes and codes each miss some of the truth, so that no method can be perfect."""

    sex: str
    age: int
    acute: list[Condition]
    documented: list[Condition]
    """The chronic conditions that the notes mention."""
    coded: list[Condition]
    severity: float
    """From 0 to 1: the chance of a bad outcome."""


def read_data(name: str) -> dict[str, Any]:
    """Read one of the generator's YAML files. Every value stays text, so that codes keep their leading zeros."""
    return dict(yaml.load(Path(__file__).with_name(name).read_text(encoding="utf-8"), yaml.BaseLoader))


@cache
def conditions(kind: str) -> dict[str, Condition]:
    return {
        name: Condition(
            rate=float(entry["rate"]),
            goes_with=entry.get("with", []),
            risk=float(entry.get("risk", 0)),
            icd9=entry["icd9"].split("|"),
            icd10=entry["icd10"].split("|"),
            operation=entry.get("operation"),
            criterion=entry.get("criterion"),
            words={slot: entry[f"{slot}s"].split("|") for slot in ("name", "symptom", "finding", "drug", "procedure")},
        )
        for name, entry in read_data("conditions.yaml")[kind].items()
    }


def new_person(random: Random) -> Person:
    age = round(random.triangular(18, 98, 72))
    chronic: dict[str, Condition] = {}
    for name, condition in conditions("chronic").items():
        if random.random() < _rate(condition, chronic) * age / 65:
            chronic[name] = condition
    return Person(random.choices("FM", [44, 56])[0], age, chronic)


def new_episode(random: Random, person: Person, years_later: int = 0) -> Episode:
    reasons = list(conditions("acute").values())
    weights = [_rate(condition, person.chronic) for condition in reasons]
    acute = list(dict.fromkeys(random.choices(reasons, weights, k=random.choice([1, 1, 2, 2, 3]))))
    chronic = list(person.chronic.values())
    coded = acute[:1] + [condition for condition in acute[1:] + chronic if random.random() < 0.88]
    if random.random() < 0.3:
        coded.append(random.choice(list(conditions("chronic").values())))
    log_odds = -3.9 + sum(condition.risk for condition in acute + chronic) + (person.age - 65) / 40 + random.gauss(0, 1)
    return Episode(
        sex=person.sex,
        age=person.age + years_later,
        acute=acute,
        documented=[condition for condition in chronic if random.random() < 0.85],
        coded=list(dict.fromkeys(coded)),
        severity=1 / (1 + math.exp(-log_odds)),
    )


def _rate(condition: Condition, present: dict[str, Condition]) -> float:
    return condition.rate * COMORBIDITY ** sum(name in present for name in condition.goes_with)
