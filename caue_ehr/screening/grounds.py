"""The evidence for each patient's answer to a criterion, as text."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.criteria.criterion import Combination, Criterion, Negation, PersonCriterion
from caue_ehr.criteria.judging import Leaf
from caue_ehr.criteria.moments import FAILED, MET, UNKNOWN
from caue_ehr.criteria.questions import Answer, Finding
from caue_ehr.criteria.quotes import Quote, best_quotes
from caue_ehr.criteria.sightings import MentionScan
from caue_ehr.text.pieces import Flags, Ints

SILENT = "Not in the record."
MOST_QUOTES = 4


class Grounds:
    def __init__(self, answer: Answer, scan: MentionScan, patients: pa.Table) -> None:
        self._findings = {finding.leaf: finding for finding in answer.findings}
        self._size = len(patients)
        terms = answer.term_findings
        self._said = {
            finding.leaf: _as_columns(quotes)
            for finding, quotes in zip(terms, best_quotes(terms, scan, np.arange(self._size)), strict=True)
        }
        for finding in answer.findings:
            if isinstance(finding.leaf, PersonCriterion):
                self._said[finding.leaf] = (
                    _of_person(finding, finding.leaf.trait, patients),
                    pa.nulls(self._size, pa.string()),
                )

    def of(self, sure: Criterion, possible: Criterion) -> tuple[pa.Array, pa.Array]:
        """For each patient the sentences that decide, and the id of the first one's note."""
        is_met = self._truth(sure) == MET
        shown: dict[Leaf, Flags] = {}
        for leaf, decides in (*self._deciding(sure, is_met), *self._deciding(possible, ~is_met)):
            shown[leaf] = decides | shown.get(leaf, False)
        texts: list[pa.Array] = []
        note_ids, count = pa.nulls(self._size, pa.string()), np.zeros(self._size, int)
        for leaf, decides in shown.items():
            text, note_id = self._said[leaf]
            is_new = decides & np.asarray(text.is_valid()) & (count < MOST_QUOTES)
            for earlier in texts if is_new.any() else ():
                is_new &= np.asarray(pc.not_equal(earlier, text).fill_null(True))
            if is_new.any():
                texts.append(pc.if_else(is_new, text, None))
                note_ids, count = pc.coalesce(note_ids, pc.if_else(is_new, note_id, None)), count + is_new
        silent = pc.if_else(count == 0, SILENT, None)
        return pc.binary_join_element_wise(silent, *texts, " | ", null_handling="skip"), note_ids

    def _truth(self, criterion: Criterion) -> Ints:
        if isinstance(criterion, Negation):
            return MET - self._truth(criterion.part)
        if isinstance(criterion, Combination):
            return np.asarray(np.sort(list(map(self._truth, criterion.parts)), axis=0)[-criterion.least])
        return np.asarray(self._findings[criterion].truth)

    def _deciding(self, criterion: Criterion, among: Flags) -> Iterator[tuple[Leaf, Flags]]:
        """The parts that come out as the whole does: of an "and" that fails, those that fail."""
        if isinstance(criterion, Negation):
            yield from self._deciding(criterion.part, among)
        elif isinstance(criterion, Combination):
            whole = self._truth(criterion)
            for part in criterion.parts:
                truth = self._truth(part)
                yield from self._deciding(part, among & ((truth == whole) | ((whole == UNKNOWN) & (truth != FAILED))))
        else:
            yield criterion, among
            if not isinstance(criterion, PersonCriterion) and criterion.link:
                yield criterion.link.other, among


def _as_columns(quotes: list[Quote | None]) -> tuple[pa.Array, pa.Array]:
    def text(quote: Quote) -> str:
        beside = [quote.status, str(quote.time.date()) if quote.time else "", "doubtful" * quote.is_doubtful]
        return f"{quote.sentence} [{', '.join(filter(None, beside))}]"

    return (
        pa.array([quote and text(quote) for quote in quotes], pa.string()),
        pa.array([quote and quote.note_id for quote in quotes], pa.string()),
    )


def _of_person(finding: Finding, trait: str, patients: pa.Table) -> pa.Array:
    if trait == "sex":
        return pc.binary_join_element_wise("Sex", patients["sex"].combine_chunks(), " ")
    if trait == "observed":
        return pc.if_else(finding.truth == UNKNOWN, None, "By the dates of the records.")
    rows = pc.index_in(pa.array(np.arange(len(patients))), finding.evidence["patient"].combine_chunks())
    return pc.binary_join_element_wise(
        "Age", finding.evidence["low"].combine_chunks().take(rows).cast(pa.string()), " "
    )
