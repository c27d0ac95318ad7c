"""A question, answered for the patients of one shard."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from caue_ehr.concepts.facts.fact_status import CURRENT
from caue_ehr.concepts.status.flagging import StatusReader
from caue_ehr.corpus.reader import Shard
from caue_ehr.criteria.ages import ages_at
from caue_ehr.criteria.amounts import Extent, Numbers
from caue_ehr.criteria.criterion import (
    Combination,
    Criterion,
    Inquiry,
    Negation,
    PersonCriterion,
    TermCriterion,
    leaves_in,
    terms_in,
)
from caue_ehr.criteria.events import A_DRUG_LIST, AN_AGE, EventReader, Events
from caue_ehr.criteria.evidence import evidence_table
from caue_ehr.criteria.hierarchy import KindTree
from caue_ehr.criteria.matching import TermMatch
from caue_ehr.criteria.moments import DAY, FAILED, MET, NEVER, TIMELESS, UNKNOWN, Claims, Moments, as_numbers, start_of
from caue_ehr.criteria.timeline import Timeline
from caue_ehr.text.pieces import Flags, Ints

Leaf = TermCriterion | PersonCriterion


class Judged(NamedTuple):
    """Truths are FAILED, UNKNOWN or MET. Each array ends in the patients."""

    patients: Ints
    """Rows of the corpus's patients."""
    time: Ints
    step_SP: NDArray[np.int8]
    leaf_LP: NDArray[np.int8]
    """These two are at `time`. The next three are the best at any moment, which differs only for the first time."""
    alone_SP: Ints
    left_SP: Ints
    ever_LP: Ints
    found_LC: Ints
    """For each leaf and concept, how many patients it counted for."""
    evidence: list[pa.Table]
    """For each leaf, `EVIDENCE`."""


@dataclass(frozen=True)
class Judge:
    """Holds all that a process needs beside the shard."""

    inquiry: Inquiry
    patients: pa.Table
    """Of the corpus, with `row`, and with `at` or `after` where each patient has such a time of its own."""
    hierarchy: KindTree
    has_coded_rows: bool
    status: StatusReader | None
    """For phrases."""
    kept: dict[int, Events] | None = None
    """By shard, all facts without their amounts."""

    def __call__(self, shard: Shard) -> Judged:
        patients = self.patients.filter(pc.field("shard") == shard.number)
        return _Sitting(self, shard, patients).judged()

    @cached_property
    def leaves(self) -> list[Leaf]:
        return list(dict.fromkeys(leaf for step in self.inquiry.steps for leaf, _ in leaves_in(step)))

    @cached_property
    def needed(self) -> dict[Leaf, frozenset[int]]:
        """The concepts of a leaf, and those whose facts can end them."""
        needed: dict[Leaf, frozenset[int]] = {
            leaf: frozenset([AN_AGE]) for leaf in self.leaves if self._asks(leaf, "age")
        }
        for term in terms_in(*self.inquiry.steps):
            own = np.array([*term.topic.concepts, *term.topic.worded], int)
            drugs = own[self.hierarchy.is_drug[own]]
            if term.kind == "value" or (term.statuses and CURRENT not in term.statuses and term.within_days is None):
                drugs = drugs[:0]
            classes = np.flatnonzero(self.hierarchy.at_or_above(drugs) & self.hierarchy.is_drug)
            needed[term] = frozenset([*own.tolist(), *classes.tolist(), *[A_DRUG_LIST] * bool(len(drugs))])
        return needed

    @property
    def reads_notes(self) -> bool:
        is_given = self.inquiry.at != "last" or "at" in self.patients.column_names
        return is_given or any(self._asks(leaf, "observed") for leaf in self.leaves)

    @staticmethod
    def _asks(leaf: Leaf, trait: str) -> bool:
        return isinstance(leaf, PersonCriterion) and leaf.trait == trait


class _Sitting:
    def __init__(self, judge: Judge, shard: Shard, patients: pa.Table) -> None:
        self._judge, self._shard, self._patients, self._hierarchy = judge, shard, patients, judge.hierarchy
        phrases = tuple(term.topic.name for term in terms_in(*judge.inquiry.steps) if term.topic.concept_id is None)
        self._reader = EventReader(
            shard, patients["patient_id"].combine_chunks(), judge.hierarchy, judge.has_coded_rows, phrases
        )
        self._matches: dict[TermCriterion, TermMatch] = {}
        patient, time = self._reader.records(judge.reads_notes)
        self._last = as_numbers(patients["last_note_time"], TIMELESS).copy()
        np.maximum.at(self._last, patient, time)
        self._first = self._last.copy()
        np.minimum.at(self._first, patient, time)
        self._moments, self._is_recorded = self._moments_of(patient, time)
        self._after = as_numbers(patients["after"], NEVER) if "after" in patients.column_names else None
        if self._after is not None:
            self._is_recorded &= self._moments.time > self._after[self._moments.patient]

    def _moments_of(self, patient: Ints, time: Ints) -> tuple[Moments, Flags]:
        """Also whether anything was known at each. A corpus knows nothing after its own index times."""
        at, every = self._judge.inquiry.at, np.arange(len(self._patients))
        index = as_numbers(self._patients["index_time"], NEVER)
        last = np.where((index == NEVER) | (self._last == TIMELESS), self._last, index)
        if at == "first":
            patient, time = np.append(patient, every), np.append(time, self._last)
            order = np.lexsort((time, patient))
            order = order[(np.diff(patient[order], prepend=-1) != 0) | (np.diff(time[order], prepend=0) != 0)]
            return Moments(patient[order], time[order]), np.ones(len(order), bool)
        if isinstance(at, date):
            time = np.minimum(index, start_of(at) + DAY - 1)
            return Moments(every, time), (self._first <= time) & (self._last != TIMELESS)
        if "at" in self._patients.column_names:
            given = as_numbers(self._patients["at"], NEVER)
            last = np.where((given == NEVER) | (self._last == TIMELESS), last, np.minimum(given, index))
        return Moments(every, last), self._first <= last

    def judged(self) -> Judged:
        moments, leaves = self._moments, self._judge.leaves
        step_SM, leaf_LM = (
            np.where(self._is_recorded, list(map(self._truth, own)), UNKNOWN).astype(np.int8)
            for own in (self._judge.inquiry.steps, leaves)
        )
        left_SM = np.minimum.accumulate(step_SM)
        chosen = np.append(moments.firsts[1:], len(moments)) - 1
        np.minimum.at(chosen, moments.patient[left_SM[-1] == MET], np.flatnonzero(left_SM[-1] == MET))
        alone_SP, left_SP, ever_LP = (
            np.maximum.reduceat(own, moments.firsts, 1) for own in (step_SM, left_SM, leaf_LM)
        )
        found_LC = np.array([self._found(leaf, own == MET) for leaf, own in zip(leaves, ever_LP, strict=True)])
        return Judged(
            self._patients["row"].to_numpy(),
            moments.time[chosen],
            step_SM[:, chosen],
            leaf_LM[:, chosen],
            alone_SP,
            left_SP,
            ever_LP,
            found_LC,
            self._evidence(chosen),
        )

    def _truth(self, criterion: Criterion) -> Ints:
        if isinstance(criterion, TermCriterion):
            return self._match(criterion).truth
        if isinstance(criterion, PersonCriterion):
            return self._of_person(criterion)
        if isinstance(criterion, Negation):
            return MET - self._truth(criterion.part)
        truth = np.sort(list(map(self._truth, criterion.parts)), axis=0)[-criterion.least]
        return np.asarray(np.minimum(truth, self._in_one_visit(criterion)) if criterion.in_one_visit else truth)

    def _of_person(self, criterion: PersonCriterion) -> Ints:
        moments = self._moments
        if isinstance(criterion.wanted, str):
            is_so = pc.if_else(pc.equal(self._patients["sex"], criterion.wanted), MET, FAILED)
            return np.asarray(is_so.fill_null(UNKNOWN))[moments.patient]
        if criterion.trait == "age":
            numbers = self._ages[0]
        else:
            numbers = np.where(
                moments.time == TIMELESS, np.nan, moments.time // DAY - self._first[moments.patient] // DAY
            )
        return Extent(numbers, numbers, np.zeros(len(moments), bool)).truth(criterion.wanted)

    def _in_one_visit(self, criterion: Combination) -> Ints:
        """A visit is a patient's records of one day, or one note without a date."""

        def visits(part: Criterion, surely: bool) -> pa.Table:
            tables = []
            for term in (own for own in getattr(part, "parts", [part])):
                line, claims = self._match(term).timeline, self._match(term).claims
                claims = claims.take(claims.sure) if surely else claims
                day = np.where(line.is_dated, line.known // DAY, TIMELESS + line.events["note_index"].astype(np.int64))
                columns = line.patient[claims.event], day[claims.event], claims.first, claims.stop
                tables.append(pa.table(columns, ["patient", "day", "first", "stop"]))
            return pa.concat_tables(tables)

        def both(one: pa.Table, other: pa.Table) -> pa.Table:
            pairs = one.join(other, ["patient", "day"], join_type="inner", right_suffix="s")
            first, stop = (
                pc.max_element_wise(pairs["first"], pairs["firsts"]),
                pc.min_element_wise(pairs["stop"], pairs["stops"]),
            )
            pairs = pa.table([pairs["patient"], pairs["day"], first, stop], one.column_names)
            return pairs.filter(pc.less(first, stop)).group_by(one.column_names).aggregate([])

        def holds(surely: bool) -> Flags:
            shared = reduce(both, (visits(part, surely) for part in criterion.parts))
            first, stop = shared["first"].to_numpy(), shared["stop"].to_numpy()
            return self._moments.count(Claims(first, first, stop, first >= 0, first)) > 0

        return np.select([holds(True), holds(False)], [MET, UNKNOWN], FAILED)

    def _match(self, term: TermCriterion) -> TermMatch:
        if term not in self._matches:
            topic, status = term.topic, self._judge.status
            if topic.concept_id is None and status:
                events = self._reader.phrase(topic.name, status)
            else:
                events = self._facts.take(self._facts.of(self._judge.needed[term], self._hierarchy))
            if term.sources:
                is_coded = events["note_index"] < 0
                wanted = (~is_coded & ("notes" in term.sources)) | (is_coded & ("codes" in term.sources))
                if self._judge.has_coded_rows:
                    wanted |= np.asarray(pc.is_in(pc.utf8_lower(events.table["source"]), pa.array(term.sources)))
                events = events.take(wanted)
            if self._after is not None:
                events = events.take(events["known"] > self._after[events["patient"]])
            own = self._reader.of_topic(events, topic)
            other = self._match(term.link.other) if term.link else None
            self._matches[term] = TermMatch(
                term, Timeline(events, self._last, self._hierarchy), own, self._moments, other, self._after
            )
        return self._matches[term]

    @cached_property
    def _facts(self) -> Events:
        needed, kept = self._judge.needed, self._judge.kept
        concepts = frozenset().union(*needed.values())
        stated_ages = AN_AGE in concepts and self._has_stated_ages
        with_amounts = stated_ages or any(isinstance(leaf, TermCriterion) and leaf.kind for leaf in needed)
        concepts -= frozenset() if stated_ages else {AN_AGE}
        if kept and not with_amounts:
            return kept[self._shard.number].take(kept[self._shard.number].of(concepts, self._hierarchy))
        return self._reader.facts(concepts, with_amounts)

    @property
    def _has_stated_ages(self) -> bool:
        is_stated = pc.and_(pc.equal(pc.list_value_length(self._patients["ages"]), 0), self._patients["age"].is_valid())
        return bool(pc.any(is_stated).as_py())

    @cached_property
    def _stated_ages(self) -> Timeline:
        is_age = self._facts.of([AN_AGE], self._hierarchy) & self._has_stated_ages
        return Timeline(self._facts.take(is_age), self._last, self._hierarchy)

    @cached_property
    def _ages(self) -> tuple[Numbers, Ints]:
        return ages_at(self._moments, self._patients, self._stated_ages)

    def _found(self, leaf: Leaf, is_met: Flags) -> Ints:
        if isinstance(leaf, PersonCriterion):
            return np.zeros(len(self._hierarchy), np.int32)
        line, claims = self._match(leaf).timeline, self._match(leaf).claims
        rows = claims.event[claims.sure & is_met[line.patient[claims.event]] & (line.concept[claims.event] >= 0)]
        pairs = np.unique((line.patient[rows].astype(np.int64) << 32) + line.concept[rows])
        return np.bincount(pairs & 0xFFFFFFFF, minlength=len(self._hierarchy)).astype(np.int32)

    def _evidence(self, chosen: Ints) -> list[pa.Table]:
        """The other side of a link shows the fact that the link rests on."""
        best, rows = (
            {term: match.evidence(chosen) for term, match in self._matches.items()},
            self._patients["row"].to_numpy(),
        )
        for term, (_, partners) in list(best.items()):
            if term.link:
                own, their_partners = best[term.link.other]
                best[term.link.other] = np.where(partners >= 0, partners, own), their_partners
        tables = []
        for leaf in self._judge.leaves:
            if isinstance(leaf, TermCriterion):
                match, facts = self._matches[leaf], best[leaf][0]
                sides = [np.append(own, np.nan)[facts] for own in match.extent[:2]] if match.extent else None
                facts = np.append(match.source, -1)[facts]
                tables.append(evidence_table(rows, match.timeline.events, facts, sides, match.happened))
            elif leaf.trait == "age":
                ages, facts = self._ages[0][chosen], self._ages[1][chosen]
                tables.append(evidence_table(rows, self._stated_ages.events, facts, [ages, ages]))
            else:
                tables.append(evidence_table(rows[:0], self._stated_ages.events, rows[:0]))
        return tables
