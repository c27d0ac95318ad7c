"""Fill the report's template."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from caue_ehr.config.evaluate import ReportConfig
from caue_ehr.evaluate import score_summary
from caue_ehr.evaluate.bootstrap import Estimate
from caue_ehr.evaluate.caveats import SYNTHETIC
from caue_ehr.evaluate.comparison import FLOOR, Evaluation
from caue_ehr.evaluate.metrics import METRICS, OUTCOMES
from caue_ehr.evaluate.report.funnel import funnels
from caue_ehr.evaluate.report.report_map import patient_map
from caue_ehr.evaluate.scored_patients import MIN_GROUP_PATIENTS, ScoredPatients
from caue_ehr.storage.embeddings import Embeddings

History = Sequence[Mapping[str, float]]


@dataclass(frozen=True)
class Bar:
    """An estimate, and where it lies in percent of its column's range."""

    estimate: Estimate
    low: float
    value: float
    high: float


def report_html(
    evaluation: Evaluation, mapped: Embeddings, histories: Mapping[str, History], config: ReportConfig
) -> str:
    """`mapped` is the run on the map, and `histories` has each run's epochs."""
    corpus, cohort = evaluation.corpus, evaluation.tasks.cohort
    names = corpus.manifest.label_names
    titles = [f"{names[label]} (code {label})" if names.get(label) else label for label in cohort.label_ids]
    charts = {
        "losses": {name: _losses(history) for name, history in histories.items() if history},
        "calibration": {
            OUTCOMES[outcome.name]: [
                [name, scores.calibration[outcome.name]]
                for name, scores in evaluation.rows.items()
                if outcome.name in scores.calibration and name != FLOOR
            ]
            for outcome in evaluation.tasks.outcomes
        },
        "map": patient_map(mapped, cohort, titles, config) if config.map_patients else None,
    }
    first = next(iter(evaluation.runs.values()))
    environment = Environment(loader=PackageLoader(__package__, "assets"), autoescape=True, undefined=StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {
        "figure": score_summary.figure,
        "interval": score_summary.interval_text,
        "number": "{:,}".format,
    }
    return environment.get_template("report.html").render(
        evaluation=evaluation,
        design=score_summary.design_sentence(corpus, cohort),
        synthetic=SYNTHETIC if corpus.synthetic else None,
        caveats=[caveat for caveat in evaluation.caveats if caveat != SYNTHETIC],
        statistics=corpus.manifest.statistics,
        funnels=funnels(corpus.manifest),
        sections=[(section, _bars(section.rows)) for section in score_summary.sections(evaluation)],
        not_predicted=score_summary.NOT_PREDICTED,
        legend=score_summary.legend(evaluation),
        leaders={metric: score_summary.leaders(evaluation, metric) for metric in first.metrics},
        groups=list(_groups(evaluation)),
        without_groups=_why_no_groups(cohort),
        labels=_labels(evaluation, titles),
        charts=charts,
        plotly=get_plotlyjs(),
        version=version("caue-ehr"),
    )


def _losses(history: History) -> dict[str, list[float | None]]:
    return {name: [epoch.get(name) for epoch in history] for name in history[0] if name.startswith("loss")}


def _bars(rows: score_summary.Rows) -> dict[str, list[Bar | None]]:
    """Each column's bars run from 0 to its largest figure."""

    def ends(estimate: Estimate) -> tuple[float, float, float]:
        low, high = estimate.interval or (estimate.value, estimate.value)
        return low, estimate.value, high

    def defined(estimate: Estimate | None) -> Estimate | None:
        return estimate if estimate and not math.isnan(estimate.value) else None

    tops = [
        max([1e-9, *(max(ends(estimate)) for estimate in map(defined, column) if estimate)])
        for column in zip(*rows.values(), strict=True)
    ]
    return {
        name: [
            Bar(estimate, *(round(100 * max(end, 0) / top, 1) for end in ends(estimate))) if estimate else None
            for estimate, top in zip(map(defined, estimates), tops, strict=True)
        ]
        for name, estimates in rows.items()
    }


def _groups(evaluation: Evaluation) -> Iterator[dict[str, Any]]:
    first = next(iter(evaluation.runs.values()))
    for metric, groups in first.by_group.items():
        if groups:
            rows = {name: s.by_group[metric] for name, s in evaluation.rows.items() if metric in s.by_group}
            sizes = {group: first.group_sizes[metric][group] for group in groups}
            yield {"title": f"{METRICS[metric].section}: {METRICS[metric].title}", "groups": sizes, "rows": rows}


def _why_no_groups(cohort: ScoredPatients) -> str:
    if all(cohort.patients[name].null_count == len(cohort.patients) for name in ("sex", "age")):
        return (
            "The corpus has neither sex nor age, so the scores cannot be split by them. Give the notes these columns."
        )
    return f"No sex or band of ages has {MIN_GROUP_PATIENTS} scored patients, which a figure of its own takes."


def _labels(evaluation: Evaluation, titles: list[str]) -> dict[str, Any] | None:
    cohort = evaluation.tasks.cohort
    by_run = {name: scores.by_label for name, scores in evaluation.rows.items() if scores.by_label}
    if not by_run:
        return None
    scored = next(iter(by_run.values()))
    rows = [
        (title, int(size), [precisions[label] for precisions in by_run.values()])
        for label, title, size in zip(cohort.label_ids, titles, cohort.labels[cohort.scored].sum(axis=0), strict=True)
        if label in scored
    ]
    return {"runs": list(by_run), "rows": sorted(rows, key=lambda row: -row[1])}
