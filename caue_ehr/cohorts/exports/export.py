"""What `caue export` writes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.cohorts.exports.athena import OmopIds, map_concepts
from caue_ehr.cohorts.exports.concept_tables import write_concept_tables
from caue_ehr.cohorts.exports.meds_dataset import write_meds
from caue_ehr.cohorts.exports.omop_tables import OmopTables
from caue_ehr.cohorts.population import Population
from caue_ehr.concepts.vocabularies.vocabulary import Concept
from caue_ehr.config.cohort_settings import ExportConfig
from caue_ehr.corpus.reader import Shard
from caue_ehr.storage.outputs import NewFolderOutput
from caue_ehr.storage.sheets import write_csv
from caue_ehr.text.pieces import Ints

MAPPING, MEDS = "concept_ids.csv", "meds"


@dataclass(frozen=True)
class Exported:
    patients: int
    rows: dict[str, int]
    """Of each file."""
    concepts: int
    unmapped_concepts: int
    unmapped_mentions: int
    notices: list[str]

    def __str__(self) -> str:
        files = [f"  {name:<22}{rows:>12,} rows" for name, rows in self.rows.items()]
        unmapped = f"{self.unmapped_concepts:,} of {self.concepts:,} concepts, with {self.unmapped_mentions:,} mentions"
        return "\n".join([f"{self.patients:,} patients:", *files, f"{unmapped}, have the OMOP id 0.", *self.notices])


def write_export(
    population: Population,
    cohort: Path | None,
    where: str | None,
    athena: Path | None,
    folder: Path,
    config: ExportConfig,
) -> Exported:
    questions = population.questions
    output = NewFolderOutput(folder, [population.corpus.folder, cohort, athena])
    patients, starts = population.chosen(cohort, where, config)
    hierarchy, vocabulary = questions.hierarchy, questions.lookup.vocabulary

    def count(shard: Shard) -> Ints:
        facts = (
            questions.reader(shard)
            .facts(None, False)
            .table.filter((pc.field("note_index") >= 0) & (pc.field("concept") >= 0))
        )
        mentions = facts.group_by(["patient", "note_index", "start", "concept"]).aggregate([])
        return np.bincount(mentions["concept"].to_numpy(), minlength=len(hierarchy))

    mentions_C = np.sum(questions.scan.each_shard(count, patients), axis=0)
    named = np.flatnonzero(mentions_C)
    concepts = [
        Concept(**row) for row in vocabulary.concepts.take(vocabulary.rows(hierarchy.ids.take(named))).to_pylist()
    ]
    mapped = [OmopIds()] * len(hierarchy)
    for row, ids in zip(named.tolist(), map_concepts(concepts, athena) if athena else (), strict=False):
        mapped[row] = ids

    with output.staged() as result:
        rows = write_concept_tables(questions, patients, result.local, config.columns)
        omop = OmopTables(questions, patients, result.local)
        omop.write_note_nlp(mapped)
        number = 1 if config.cohort_definition_id is None else config.cohort_definition_id
        omop.write_cohort(starts.to_pylist(), number, config.undated)
        events = write_meds(questions, patients, omop.people, result.local / MEDS)
        pairs = [
            (row, *pair)
            for row in named[np.argsort(-mentions_C[named], kind="stable")].tolist()
            for pair in mapped[row].pairs()
        ]
        own = np.array([row for row, _, _ in pairs], np.int64)
        columns = [
            hierarchy.ids.take(own),
            [hierarchy.names[row] for row in own],
            mentions_C[own],
            [target for _, target, _ in pairs],
            pa.array([value for _, _, value in pairs], pa.int64()),
        ]
        names = ["concept_id", "name", "mentions", "omop_concept_id", "omop_value_concept_id"]
        write_csv([pa.table(columns, names)], result.local / MAPPING, "\ufeff")
    unmapped = [row for row in named.tolist() if mapped[row].standard == (0,)]
    omop.notices += ["--athena maps concepts to standard ids."] * (athena is None)
    rows |= omop.rows | {MAPPING: len(pairs), f"{MEDS}/": events}
    return Exported(len(patients), rows, len(named), len(unmapped), int(mentions_C[unmapped].sum()), omop.notices)
