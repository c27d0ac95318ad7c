"""The subgroups of some patients, each named by the concepts that set it apart."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from caue_ehr.cohorts.clustering import PATIENTS_A_GROUP, cluster
from caue_ehr.cohorts.holdings import TellingConcept
from caue_ehr.cohorts.population import Population
from caue_ehr.errors import CaueError
from caue_ehr.features.ragged import Ints
from caue_ehr.text.terminal import printable

NAMING_CONCEPTS = 3
TYPICAL_PATIENTS = 3
STABLE = 0.6


@dataclass(frozen=True)
class Subgroup:
    number: int
    name: str
    size: int
    stability: float
    concepts: list[TellingConcept]
    typical: list[str]


@dataclass(frozen=True)
class Subgroups:
    groups: list[Subgroup]
    """Empty if there is no structure and no number of groups was asked for."""
    has_structure: bool
    silhouette: float
    cloud_silhouette: float
    without_vector: int
    table: pa.Table
    """Each patient's `subgroup` with its name, and `closeness` to its centre."""

    def document(self) -> dict[str, Any]:
        facts = {name: value for name, value in vars(self).items() if name != "table"}
        return facts | {"groups": list(map(asdict, self.groups)), "patients": len(self.table)}

    @property
    def headline(self) -> str:
        if self.has_structure:
            figures = f"silhouette {self.silhouette:.2f}, against {self.cloud_silhouette:.2f} for one cloud"
            return f"{len(self.groups)} subgroups of {len(self.table):,} patients: {figures} of the same spread."
        return f"No structure: these {len(self.table):,} patients are one cloud, as far as can be told."

    def __str__(self) -> str:
        advice = " These groups only cut that cloud up." if self.groups else " --groups N cuts it up all the same."
        lines = [self.headline + advice * (not self.has_structure)]
        for group in self.groups:
            doubt = ", so do not rely on it" * (group.stability < STABLE)
            lines += [
                "",
                f"{group.number}. {group.name}",
                f"    {group.size:,} patients; stability {group.stability:.2f}{doubt}",
            ]
            lines += [f"    {own.share:4.0%} against {own.share_elsewhere:4.0%}  {own.name}" for own in group.concepts]
            lines += [f"    Typical: {', '.join(group.typical)}"]
        left_out = f"Left out, since nothing is known in their notes: {self.without_vector:,}."
        return printable([*lines, *["", left_out] * bool(self.without_vector)])


def find_subgroups(population: Population, patients: Ints, groups: int | None = None, seed: int = 0) -> Subgroups:
    rows = patients[population.vectors[patients].any(axis=1)]
    if len(rows) < (needed := (groups or 2) * PATIENTS_A_GROUP):
        raise CaueError(f"{groups or 2} subgroups take at least {needed:,} patients, and there are {len(rows):,}.")
    clusters, found = cluster(population.vectors[rows], groups, seed), []
    has_structure = clusters.has_structure and population.holdings.go_together(rows)
    for number, stability in enumerate(clusters.stability if has_structure or groups else ()):
        own = np.flatnonzero(clusters.group == number)
        concepts = population.holdings.telling(rows[own], rows)
        name = " · ".join(concept.name for concept in concepts[:NAMING_CONCEPTS]) or "No telling concept"
        typical = rows[own[np.argsort(-clusters.closeness[own], kind="stable")[:TYPICAL_PATIENTS]]]
        found.append(
            Subgroup(number + 1, name, len(own), stability, concepts, population.ids.take(typical).to_pylist())
        )
    group = pa.array(clusters.group, mask=np.full(len(rows), not found))
    columns = {
        "patient_id": population.ids.take(rows),
        "subgroup": pa.array([own.number for own in found], pa.int64()).take(group),
        "subgroup_name": pa.array([own.name for own in found], pa.string()).take(group),
        "closeness": pa.array(clusters.closeness, pa.float64(), mask=np.full(len(rows), not found)),
    }
    figures = has_structure, clusters.silhouette, clusters.cloud_silhouette
    return Subgroups(found, *figures, len(patients) - len(rows), pa.table(columns))
