"""One patient's values and doses through time, from notes and coded rows, and when each asked term was recorded."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from caue_ehr.concepts.facts.fact_status import HAD, LASTING, MENTION_WORDS, OVER, has_status
from caue_ehr.concepts.vocabularies.merging import plain_title
from caue_ehr.criteria.amounts import DAILY, in_unit
from caue_ehr.criteria.criterion import TermCriterion
from caue_ehr.criteria.events import Events
from caue_ehr.criteria.hierarchy import KindTree
from caue_ehr.criteria.moments import DAY, LONG_AGO
from caue_ehr.criteria.questions import Answer, Questions
from caue_ehr.criteria.timeline import Timeline
from caue_ehr.explorer.histograms import thresholds_of

Plot = dict[str, Any]


def patient_plots(questions: Questions, patient: int, answer: Answer | None) -> dict[str, Any]:
    """Times are milliseconds of the clock as written. What was asked comes first, in the unit of the question."""
    [shard] = questions.corpus.shards_of([str(questions.scan.patient_ids[patient])])
    reader = questions.reader(shard)
    events = reader.facts(None, True)
    events = events.take(events["known"] != LONG_AGO)
    terms = [own.leaf for own in answer.findings if isinstance(own.leaf, TermCriterion)] if answer else []
    plots = list(_amount_plots(questions, events, terms)) if questions.corpus.manifest.facts else []
    for topic in dict.fromkeys(term.topic for term in terms if term.topic.concept_id and not term.kind):
        if points := _points(events.take(reader.of_topic(events, topic)), questions.hierarchy):
            plots.append(
                {"title": plain_title(topic.name), "unit": None, "asked": True, "thresholds": [], "points": points}
            )
    index_time = answer and answer.times[patient].value
    return {
        "index_time": index_time and index_time // 1000,
        "plots": sorted(plots, key=lambda plot: (not plot["asked"], -len(plot["points"]) * (not plot["asked"]))),
    }


def _amount_plots(questions: Questions, events: Events, terms: list[TermCriterion]) -> Iterator[Plot]:
    """A plot for each concept and kind of amount. Amounts in a unit that does not convert get one of their own."""
    hierarchy, tagger = questions.hierarchy, questions.lookup.tagger
    has_amount = ~(np.isnan(events["low"]) & np.isnan(events["high"])) & (events["concept"] >= 0)
    for kind, statuses in (("value", HAD), ("dose", LASTING)):
        is_of_kind = has_amount & events.has("kind", [kind]) & has_status(events["status"], statuses)
        for concept in np.unique(events["concept"][is_of_kind]).tolist():
            is_own = events["concept"] == concept
            rest, asked = events.take(is_of_kind & is_own), [own for own in terms if concept in own.topic.concepts]
            limits = [own.limits for own in asked if own.limits and own.limits.unit and own.kind == kind]
            measure = tagger.measures.by_id.get(str(hierarchy.ids[concept])) if tagger and kind == "value" else None
            stops = (
                _points(events.take(is_own & has_status(events["status"], OVER)), hierarchy) if kind == "dose" else []
            )
            written = Counter(rest.table["unit"].drop_null().to_pylist())
            units = [*(own.unit for own in limits), *dict(written.most_common()), measure.unit if measure else None]
            for unit in dict.fromkeys(filter(None, units)):
                is_daily = kind == "dose" and unit.endswith(DAILY) and unit not in written
                extent = in_unit(rest, unit.removesuffix(DAILY) if is_daily else unit, measure)
                low, high = (np.round(own * (rest["per_day"] if is_daily else 1), 6) for own in extent[:2])
                fits = ~np.isnan(low)
                points = _points(rest.take(fits), hierarchy, noted=kind == "dose")
                for point, *sides, per_day in zip(points, low[fits], high[fits], rest["per_day"][fits], strict=True):
                    point["low"], point["high"] = (float(own) if np.isfinite(own) else None for own in sides)
                    point["per_day"] = None if is_daily or np.isnan(per_day) else float(per_day)
                rest = rest.take(~fits)
                if points:
                    yield {
                        "title": plain_title(hierarchy.names[concept]) + " dose" * (kind == "dose"),
                        "unit": unit,
                        "asked": bool(asked),
                        "thresholds": [one for own in limits if own.unit == unit for one in thresholds_of(own)],
                        "points": [*points, *(stop | {"is_stop": True} for stop in stops)],
                    }


def _points(events: Events, hierarchy: KindTree, noted: bool = True) -> list[dict[str, Any]]:
    """Each at its record's time, or else by when it had happened. `is_vague` if that may be an earlier day."""
    earliest, latest = Timeline(events, np.zeros(events["patient"].max(initial=0) + 1, int), hierarchy).happened(noted)
    is_coded = events["note_index"] < 0
    sources = events.table["source"].to_pylist() if is_coded.any() else [None] * len(events)
    columns = latest // 1000, earliest // DAY != latest // DAY, events["status"], events["note_index"], events["start"]
    return [
        {"time": time, "status": MENTION_WORDS[status], "is_vague": is_vague}
        | ({"source": source} if note < 0 else {"note": note, "start": start})
        for source, time, is_vague, status, note, start in zip(sources, *(own.tolist() for own in columns), strict=True)
    ]
