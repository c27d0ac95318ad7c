"""How the amounts lie that a question compares with a threshold."""

from math import floor, isfinite, log10
from typing import Any

import numpy as np
import pyarrow.compute as pc

from caue_ehr.criteria.amounts import Extent, Numbers
from caue_ehr.criteria.criterion import Limits, TermCriterion, leaves_in
from caue_ehr.criteria.judging import Leaf
from caue_ehr.criteria.moments import MET, UNKNOWN
from caue_ehr.criteria.questions import Answer, Finding
from caue_ehr.text.pieces import Flags

MOST_BINS = 30
OUTLYING = 1
"""The percent at each end that the outer bins gather, so that one typo does not flatten the rest."""


def limits_of(leaf: Leaf) -> Limits | None:
    limits = leaf.limits if isinstance(leaf, TermCriterion) else leaf.wanted if leaf.trait == "age" else None
    return limits if isinstance(limits, Limits) else None


def thresholds_of(limits: Limits) -> list[float]:
    return sorted(filter(isfinite, {limits.low, limits.high}))


def histograms(answer: Answer) -> list[dict[str, Any]]:
    """One for each value, dose or age with a threshold, over the patients who reach its step."""
    first_steps: dict[Leaf, int] = {}
    for step, part in enumerate(answer.parts):
        first_steps = {leaf: step for leaf, _ in leaves_in(part)} | first_steps
    found = [
        _histogram(finding, limits, answer.reaches(first_steps[finding.leaf]))
        for finding in answer.findings
        if (limits := limits_of(finding.leaf)) and thresholds_of(limits)
    ]
    return [own for own in found if own]


def _histogram(finding: Finding, limits: Limits, reaches: Flags) -> dict[str, Any] | None:
    evidence = finding.evidence.filter(pc.field("low").is_valid())
    patients, low, high = (evidence[name].to_numpy() for name in ("patient", "low", "high"))
    truth, amounts = (
        finding.truth[patients],
        np.where(np.isinf(low), high, np.where(np.isinf(high), low, (low + high) / 2)),
    )
    # The evidence may be only the nearest miss, such as a value from before the window. That decided nothing.
    by_amount = Extent(low, high, np.isinf(low) | np.isinf(high)).truth(limits)
    shown = reaches[patients] & (truth != UNKNOWN) & (truth == by_amount) & np.isfinite(amounts)
    if not shown.any():
        return None
    amounts, is_met, thresholds = amounts[shown], truth[shown] == MET, thresholds_of(limits)
    edges = _edges(amounts, thresholds)
    # An amount on a threshold lies on the side to which the comparison puts it.
    leans_left = ((amounts == limits.low) & ~is_met) | ((amounts == limits.high) & is_met)
    bins = (np.searchsorted(edges, amounts, "right") - 1 - (leans_left & np.isin(amounts, edges))).clip(
        0, len(edges) - 2
    )
    return {
        "title": finding.leaf.written,
        "unit": limits.unit if isinstance(finding.leaf, TermCriterion) else "years",
        "thresholds": thresholds,
        "edges": edges.tolist(),
        "met": np.bincount(bins[is_met], minlength=len(edges) - 1).tolist(),
        "failed": np.bincount(bins[~is_met], minlength=len(edges) - 1).tolist(),
        "without": int(reaches.sum() - shown.sum()),
    }


def _edges(amounts: Numbers, thresholds: list[float]) -> Numbers:
    """Of bins of a round width. One is the first threshold, and a bin lies beyond each end."""
    least = min(np.percentile(amounts, OUTLYING, method="lower"), *thresholds)
    most = max(np.percentile(amounts, 100 - OUTLYING, method="higher"), *thresholds)
    narrowest = (most - least or abs(most) or 1) / MOST_BINS
    width = next(own for step in (1, 2, 5, 10) if (own := step * 10.0 ** floor(log10(narrowest))) >= narrowest)
    first, last = (floor(round((own - thresholds[0]) / width, 6)) for own in (least, most))
    return np.round(thresholds[0] + width * np.arange(min(first, -1), last + 2, dtype=np.float64), 9)
