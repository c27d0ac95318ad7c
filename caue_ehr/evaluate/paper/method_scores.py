"""Each method's figures, as the mean over its seeds."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from caue_ehr.config.evaluate import EvaluateConfig
from caue_ehr.corpus.reader import Corpus
from caue_ehr.evaluate import caveats
from caue_ehr.evaluate.alignment import check_embeddings, vectors_of
from caue_ehr.evaluate.bootstrap import Estimate, average
from caue_ehr.evaluate.comparison import CEILING, FLOOR, WITHOUT_NOTES, choose_split, prepare_tasks
from caue_ehr.evaluate.tasks import Tasks
from caue_ehr.storage.embeddings import Embeddings, read_embeddings

logger = logging.getLogger(__name__)

Runs = Mapping[str, Sequence[Path]]
"""For each method, a run's folder or an embeddings file for each seed."""
Figures = dict[str, dict[str, Estimate]]


@dataclass(frozen=True)
class MethodScores:
    tasks: Tasks
    methods: Figures
    references: Figures
    notes: list[str]


def score_methods(corpus: Corpus, runs: Runs, config: EvaluateConfig, narrow: Callable[[Tasks], None]) -> MethodScores:
    """`narrow` drops the tasks that are not wanted of this corpus. Only one run's vectors are in memory at a time."""
    outlines = [_outline(method, path, corpus, config) for method, paths in runs.items() for path in paths]
    tasks = prepare_tasks(corpus, outlines, choose_split(corpus, outlines, config), config)
    narrow(tasks)
    patients = tasks.cohort.patients

    methods = {}
    for method, paths in runs.items():
        logger.info("Scoring %s.", method)
        seeds = [tasks.score(vectors_of(read_embeddings(path), patients)).metrics for path in paths]
        methods[method] = {metric: average([seed[metric] for seed in seeds]) for metric in seeds[0]}
    references = {WITHOUT_NOTES: tasks.without_notes(), FLOOR: tasks.floor(), CEILING: tasks.ceiling()}

    notes = [*caveats.timing(tasks, outlines), *caveats.omissions(corpus, tasks)]
    if tasks.cohort.split:
        notes += caveats.training(tasks, outlines)
    return MethodScores(tasks, methods, {name: scores.metrics for name, scores in references.items()}, notes)


def _outline(method: str, path: Path, corpus: Corpus, config: EvaluateConfig) -> Embeddings:
    """Checked against the corpus, and without the vectors."""
    embeddings = read_embeddings(path)
    check_embeddings(replace(embeddings, name=str(path)), corpus, config.allow_other_corpus)
    return replace(embeddings, name=method, vectors=embeddings.vectors[:, :0].copy())
