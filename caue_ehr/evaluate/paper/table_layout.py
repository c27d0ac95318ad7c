"""Lay the results out as the paper does."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from caue_ehr.config.evaluate import EvaluateConfig
from caue_ehr.config.method_names import PAPER_BASELINES, WITH_CONCEPTS
from caue_ehr.corpus.reader import Corpus
from caue_ehr.errors import CaueError
from caue_ehr.evaluate.bootstrap import Estimate
from caue_ehr.evaluate.caveats import SYNTHETIC
from caue_ehr.evaluate.metrics import METRICS
from caue_ehr.evaluate.paper import published_figures
from caue_ehr.evaluate.paper.cohorts import corpus_table
from caue_ehr.evaluate.paper.method_scores import Figures, Runs, score_methods
from caue_ehr.evaluate.paper.regression import regression_table
from caue_ehr.evaluate.paper.render import Cell, Gain, Table
from caue_ehr.evaluate.score_summary import design_sentence, figure
from caue_ehr.evaluate.tasks import Tasks

COLUMNS = {
    "map": "Phenotype MAP",
    "mortality_f1": "Mortality F1",
    "mortality_auroc": "Mortality AUROC",
    "relatedness_mse": "Relatedness MSE",
    "relatedness_r": "Relatedness r",
    "jaccard_at_10": "Retrieval Jaccard@10",
}
METHODS = {
    **{name: name for name in (*PAPER_BASELINES, "lsa", "sentence")},
    "caue-gru": "CAUE-GRU",
    "caue-bert": "CAUE-BERT",
    "caue": "CAUE, default recipe",
}
ABLATIONS = {
    f"caue-{encoder}{suffix}": f"{encoder.upper()} {parts}"
    for encoder in ("gru", "bert")
    for suffix, parts in {"-none": "None", "-ct": "+CT", "-cc": "+CC", "": "+CC+CT"}.items()
}
SUMMARIES: dict[str, Callable[..., Any]] = {"average": np.mean, "median": np.median}


@dataclass(frozen=True)
class _Layout:
    """The columns that some method has, each followed by the paper's figure if there is one."""

    titles: dict[str, str]
    paper: published_figures.Published | None

    def header(self, metrics: Sequence[str]) -> list[str]:
        return [
            title
            for metric in metrics
            for title in (self.titles[metric], f"{COLUMNS[metric]}, paper")[: 1 + self._compares(metric)]
        ]

    def cells(self, metrics: Sequence[str], ours: Mapping[str, Cell], theirs: Mapping[str, str]) -> list[Cell]:
        return [
            cell for metric in metrics for cell in (ours.get(metric), theirs.get(metric))[: 1 + self._compares(metric)]
        ]

    def scores(self, names: Mapping[str, str], figures: Figures) -> tuple[list[str], list[list[Cell]]]:
        rows: list[list[Cell]] = []
        for method, name in names.items():
            if figures.get(method):
                theirs = {metric: figure(value) for metric, value in self._published("results", method)}
                rows.append([name, *self.cells(list(self.titles), figures[method], theirs)])
        return ["Method", *self.header(list(self.titles))], rows

    def gains(self, figures: Figures) -> tuple[list[str], list[list[Cell]]]:
        metrics = list(self.titles)
        gains = {
            plain: {m: _gain(m, figures[plain][m], figures[enriched][m]) for m in metrics}
            for plain, enriched in WITH_CONCEPTS.items()
            if all(m in figures.get(method, {}) for method in (plain, enriched) for m in metrics)
        }
        if len(gains) > 1:
            gains |= {name: {m: _summary(name, [g[m] for g in gains.values()]) for m in metrics} for name in SUMMARIES}
        rows: list[list[Cell]] = []
        for name, ours in gains.items():
            theirs = {metric: f"{value:+.1f}%" for metric, value in self._published("gains", name)}
            rows.append([name, *self.cells(metrics, ours, theirs)])
        return ["Baseline", *self.header(metrics)], rows

    def _compares(self, metric: str) -> bool:
        return self.paper is not None and metric in published_figures.METRICS

    def _published(self, table: str, method: str) -> Iterator[tuple[str, float]]:
        row = getattr(self.paper, table).get(method, ()) if self.paper else ()
        return (
            (metric, value) for metric, value in zip(published_figures.METRICS, row, strict=False) if value is not None
        )


def paper_tables(
    corpus: Corpus,
    runs: Runs,
    config: EvaluateConfig,
    *,
    word_vectors: str | None,
    bert_model: str | None,
    mortality_corpus: Corpus | None = None,
    mortality_runs: Runs | None = None,
    remarks: Sequence[str] = (),
) -> list[Table]:
    """Tables 1 to 5 for these runs.

    A method that is not one of ours joins Table 2. A table for which no method was run is left out.
    """
    results = score_methods(corpus, runs, config, _without_mortality if mortality_corpus else lambda _: None)
    methods, references = results.methods, results.references
    cohort_notes = [design_sentence(corpus, results.tasks.cohort), *results.notes]
    if mortality_corpus:
        deaths = score_methods(mortality_corpus, mortality_runs or {}, config, only_mortality)
        methods, references = _merged(methods, deaths.methods), _merged(references, deaths.references)
        cohort_notes += [f"Mortality: {design_sentence(mortality_corpus, deaths.tasks.cohort)}", *deaths.notes]

    scored = {metric for figures in references.values() for metric in figures}
    titles = {metric: title for metric, title in COLUMNS.items() if metric in scored}
    layout = _Layout(titles, published_figures.published_for(corpus))

    synthetic = [SYNTHETIC] if corpus.synthetic or (mortality_corpus and mortality_corpus.synthetic) else []
    concepts, words, bert = _stand_ins(corpus, word_vectors, bert_model if "caue-bert" in " ".join(methods) else None)
    mse = ["Lower is better for MSE, but random vectors come close to 0, so r says more."] * ("relatedness_r" in titles)
    notes = [*synthetic, _seeds(runs), *mse, *cohort_notes, *concepts, *words, *remarks]
    notes += [published_figures.WHY_THEY_DIFFER] if layout.paper else []

    added = {name: name for name in methods if name not in {*METHODS, *ABLATIONS, *WITH_CONCEPTS.values()}}
    columns, rows = layout.scores(METHODS | added, methods)
    ablations = layout.scores(ABLATIONS, methods)[1]
    bounds = layout.scores({name: name for name in references}, references)[1]
    gain_note = "The gain in percent, then the paired difference with its interval. * The interval excludes 0."
    ablation_note = "CT is contrastive training with counterfactuals, and CC the concept task."
    tables = [
        corpus_table(corpus, mortality_corpus, [*synthetic, *concepts]),
        Table(2, "Every method on every task", columns, rows + bounds, [*notes, *bert]),
        Table(3, "What concepts add to the baselines", *layout.gains(methods), [gain_note, *notes]),
        Table(4, "Ablation of CAUE", columns, ablations and ablations + bounds, [ablation_note, *notes, *bert]),
    ]
    if results.tasks.similarity:
        tables.append(regression_table(corpus, results.tasks.cohort, [*synthetic, *concepts]))
    return [table for table in tables if table.rows]


def _without_mortality(tasks: Tasks) -> None:
    tasks.outcomes = []
    tasks.left_out.pop("Mortality", None)


def only_mortality(tasks: Tasks) -> None:
    """Drop the other tasks, and refuse a corpus on which death cannot be predicted."""
    if not tasks.outcomes:
        reason = tasks.left_out.get("Mortality", "it does not record deaths")
        raise CaueError(f"The mortality corpus cannot be scored: {reason}.")
    tasks.phenotype, tasks.similarity, tasks.left_out = None, None, {}


def _merged(first: Figures, second: Figures) -> Figures:
    return {name: first.get(name, {}) | second.get(name, {}) for name in first | second}


def _gain(metric: str, plain: Estimate, enriched: Estimate) -> Gain:
    difference = enriched - plain
    sign = 1 if METRICS[metric].higher_is_better else -1
    return Gain(difference, 100 * sign * difference.value / abs(plain.value) if plain.value else np.nan)


def _summary(name: str, gains: Sequence[Gain]) -> Gain:
    samples = SUMMARIES[name]([gain.difference.samples for gain in gains], axis=0)
    return Gain(Estimate(samples), float(SUMMARIES[name]([gain.percent for gain in gains])))


def _seeds(runs: Runs) -> str:
    most = max(map(len, runs.values()), default=0)
    fewer = ", ".join(f"{method}: {len(paths)}" for method, paths in runs.items() if len(paths) < most)
    mean = f"The mean of {most} seeds{f' ({fewer})' if fewer else ''}" if most > 1 else "One seed"
    return f"{mean}, with 95% intervals over subjects. They do not cover the variation between seeds."


def _stand_ins(corpus: Corpus, word_vectors: str | None, bert_model: str | None) -> tuple[list[str], ...]:
    """What gave the concepts, the word vectors and the BERT model."""
    versions = ", ".join(f"{name} {version}" for name, version in corpus.manifest.vocabulary_versions.items())
    tagger = f"the built-in tagger{f' ({versions})' if versions else ''}, in place of MetaMap"
    vectors = word_vectors or "word2vec trained on this corpus"
    return (
        [f"Concepts: {'MetaMap, as in the paper' if corpus.manifest.concept_source == 'metamap' else tagger}."],
        [f"Word vectors: {vectors}. The paper used BioWordVec."],
        [f"BERT: {bert_model}. The paper used Bio_ClinicalBERT."] if bert_model else [],
    )
