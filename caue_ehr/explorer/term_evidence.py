"""Each term's best sentence for some patients, and whether the term speaks for them or against them."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from caue_ehr.criteria.criterion import Combination, Criterion, Negation, leaves_in
from caue_ehr.criteria.judging import Leaf
from caue_ehr.criteria.moments import FAILED, MET, UNKNOWN
from caue_ehr.criteria.questions import Answer
from caue_ehr.criteria.quotes import best_quotes
from caue_ehr.criteria.sightings import MentionScan
from caue_ehr.features.ragged import Ints


def term_evidence(answer: Answer, scan: MentionScan, rows: Ints) -> list[list[dict[str, Any]]]:
    """A term's `bearing` is "holds", "fails", "unknown", or "spare" for the unmet side of an "or" that is met."""
    quotes, evidence = best_quotes(answer.term_findings, scan, rows), []
    for place, row in enumerate(rows.tolist()):
        truths = {finding.leaf: int(finding.truth[row]) for finding in answer.findings}
        against = {leaf for part in answer.parts for leaf in _against(part, MET, truths)}
        lines = []
        for finding, own in zip(answer.term_findings, quotes, strict=True):
            truth, quote = truths[finding.leaf], own[place]
            if truth == (FAILED if finding.is_excluding else MET):
                bearing = "holds"
            else:
                bearing = "spare" if finding.leaf not in against else "unknown" if truth == UNKNOWN else "fails"
            lines.append(
                {"term": "not " * finding.is_excluding + finding.leaf.written, "bearing": bearing}
                | {"quote": quote and asdict(quote) | {"time": quote.time and f"{quote.time:%Y-%m-%d}"}}
            )
        evidence.append(lines)
    return evidence


def _against(criterion: Criterion, wanted: int, truths: Mapping[Leaf, int]) -> Iterator[Leaf]:
    """The leaves that keep a criterion from coming out as wanted."""
    if _truth(criterion, truths) == wanted:
        return
    if isinstance(criterion, Negation):
        yield from _against(criterion.part, MET - wanted, truths)
    elif isinstance(criterion, Combination):
        for part in criterion.parts:
            yield from _against(part, wanted, truths)
    else:
        yield from (leaf for leaf, _ in leaves_in(criterion))


def _truth(criterion: Criterion, truths: Mapping[Leaf, int]) -> int:
    if isinstance(criterion, Negation):
        return MET - _truth(criterion.part, truths)
    if isinstance(criterion, Combination):
        return sorted(_truth(part, truths) for part in criterion.parts)[-criterion.least]
    return truths[criterion]
