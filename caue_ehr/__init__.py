"""Concept-aware patient embeddings from clinical notes."""

from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from caue_ehr.errors import CaueError

if TYPE_CHECKING:
    import pandas as pd

    from caue_ehr.cohorts.cohort import Cohort
    from caue_ehr.cohorts.study_tables.study_table import StudyTable
    from caue_ehr.embed.embedder import Embedder
    from caue_ehr.ingest.memory_notes import Notes
    from caue_ehr.jobs.estimator import Model
    from caue_ehr.screening.screened import Screening
    from caue_ehr.search.index import Index

__all__ = ["CaueError", "Model", "cohort", "fit", "load", "load_index", "screen", "table"]


def fit(
    notes: "Notes", config: Path | str | None = None, build: Mapping[str, Any] | None = None, **settings: Any
) -> "Model":
    """Train on a DataFrame with `patient_id` and `text`, or on a list of texts. It needs no Spark, Ray or Java.

    Keywords are settings of `caue train`, such as `seed=1` or `pooling={"concept_scale": 0.5}`.
    """
    from caue_ehr.jobs.estimator import Model

    return Model(config, seed=settings.pop("seed", None), settings=settings, build=build).fit(notes)


def load(folder: Path | str) -> "Embedder":
    """The model in a folder from `caue train`. It needs no Spark, Ray or Java."""
    from caue_ehr.embed.embedder import load_embedder

    return load_embedder(folder)


def load_index(run: Path | str, corpus: Path | str | None = None, embeddings: Path | str | None = None) -> "Index":
    """A run's patients, ready to be searched with `similar`. `corpus` and `embeddings` name other patients."""
    from caue_ehr.search import loading

    return loading.load_index(Path(run), Path(corpus) if corpus else None, Path(embeddings) if embeddings else None)


def cohort(
    corpus: "Path | str | pd.DataFrame",
    where: str | None = None,
    *,
    at: str | date | None = None,
    seeds: Path | str | None = None,
    model: Path | str | None = None,
    k: int = 20,
    encoding: str = "utf-8",
    carry_verdicts: bool = False,
    cohort_definition_id: int | None = None,
) -> "Cohort":
    """The patients who meet criteria, as `caue cohort` finds them. It needs no model, Spark, Ray or Java.

    `corpus` is a folder, or a DataFrame of notes with `patient_id` and `text`. `at` is "last", "first" or a day.
    `seeds` is a file with verdicts. They re-rank the rest, and suggest `k` patients whom the criteria miss.
    Verdicts on other criteria are refused, unless `carry_verdicts` says that they hold for these too.
    """
    from caue_ehr.cohorts.cohort import Cohort
    from caue_ehr.config.cohort_settings import CohortConfig
    from caue_ehr.criteria.syntax import judged_at
    from caue_ehr.jobs.populations import population_of

    where, population = judged_at(where, at), population_of(corpus, Path(model) if model else None)
    config = CohortConfig(cohort_definition_id, encoding=encoding)
    return Cohort(population, where, Path(seeds) if seeds else None, k, config, carry_verdicts)


def table(
    corpus: "Path | str | pd.DataFrame",
    where: str | None = None,
    *,
    cohort: Path | str | None = None,
    at: str | date | None = None,
    columns: Sequence[str] = (),
    outcomes: Sequence[str] = (),
    by: str | None = None,
    encoding: str = "utf-8",
    cohort_definition_id: int | None = None,
) -> "StudyTable":
    """A row for each patient, Table 1 and the attrition, as `caue table` makes them. It needs no model, Spark or Ray.

    The patients are the members in the file `cohort` who meet `where`. Without `columns`, usual ones are picked.
    """
    from caue_ehr.cohorts.study_tables.enrolment import enrol
    from caue_ehr.cohorts.study_tables.study_table import StudyTable
    from caue_ehr.config.cohort_settings import CohortConfig
    from caue_ehr.jobs.populations import population_of

    config = CohortConfig(cohort_definition_id, encoding=encoding)
    enrolment = enrol(population_of(corpus), Path(cohort) if cohort else None, where, at, config)
    return StudyTable(enrolment, columns, outcomes, by)


def screen(
    corpus: "Path | str | pd.DataFrame", criteria: Path | str, *, at: str | date = "last", encoding: str = "utf-8"
) -> "Screening":
    """Every patient's answer to each of a trial's criteria, as `caue screen` finds them.

    `corpus` is a folder or a DataFrame of notes. `criteria` is the eligibility text, or a file that holds it.
    """
    from caue_ehr.criteria.syntax import parse_at
    from caue_ehr.jobs.populations import population_of
    from caue_ehr.screening.protocol import entries_in
    from caue_ehr.screening.screened import Screening

    protocol = entries_in(criteria, encoding)
    return Screening(population_of(corpus), protocol, parse_at(at))


def __getattr__(name: str) -> Any:
    """`Model` is imported on first use, since it brings scikit-learn and torch."""
    if name != "Model":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from caue_ehr.jobs.estimator import Model

    return Model
