"""Answer criteria on a corpus."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.concepts.facts.fact_status import CURRENT
from caue_ehr.concepts.status.flagging import StatusReader, status_reader
from caue_ehr.corpus.reader import Corpus, Map, Shard, upgrade_advice, without_facts
from caue_ehr.criteria.criterion import (
    At,
    Combination,
    Criterion,
    Inquiry,
    Limits,
    Mistake,
    PersonCriterion,
    TermCriterion,
    leaves_in,
    terms_in,
)
from caue_ehr.criteria.events import EventReader, Events
from caue_ehr.criteria.evidence import EVIDENCE
from caue_ehr.criteria.judging import Judge, Leaf
from caue_ehr.criteria.moments import MET, UNKNOWN, as_times
from caue_ehr.criteria.question_reader import read_criteria
from caue_ehr.criteria.sightings import MentionScan
from caue_ehr.criteria.term_lookup import TermLookup
from caue_ehr.criteria.term_words import conditions_of
from caue_ehr.criteria.timeline import DOUBTFUL
from caue_ehr.features.ragged import Ints
from caue_ehr.text.pieces import Flags

JUDGED_COLUMNS = ["patient_id", "age", "ages", "sex", "index_time", "last_note_time", "shard"]
WITHOUT_FACTS = {
    1: "Warning: this corpus does not say what was stopped, planned or an allergy, so all of that counts as had.",
    2: "This corpus has no lengths of courses or lists of drugs, so a drug is current until it is stopped or lapses.",
}

P = TypeVar("P")
T = TypeVar("T")


@dataclass(frozen=True)
class ResolvedTerm:
    """What a term of the criteria was taken to mean."""

    written: str
    concept_id: str | None
    """None for a phrase."""
    name: str
    statuses: list[str]
    conditions: list[str]
    """Its amount, its time and the like, in words."""
    unit: str | None
    """Of its value or dose."""
    patients: int
    unknown: int
    """The patients of whom the record cannot say, as without a value."""
    found_as: dict[str, int]
    """The concepts that counted, each with its patients, commonest first."""


@dataclass(frozen=True)
class Step:
    """One of the criteria that `and` joins."""

    written: str
    alone: int
    left: int
    """The patients who meet it and all before it."""
    unknown: int
    """Of those whom it removes, how many only for want of knowing."""


@dataclass(frozen=True)
class Finding:
    """Of a term, or of age or sex, at each patient's time."""

    leaf: Leaf
    is_excluding: bool
    """Whether it stands under a `not`."""
    truth: Ints
    evidence: pa.Table
    """`EVIDENCE`."""
    term: ResolvedTerm | None


@dataclass(frozen=True)
class Answer:
    """Arrays are for each patient of the corpus."""

    criteria: str
    at: At
    times: pa.Array
    """At which each is judged. Null for a patient without a date."""
    met: Flags
    eligible: Flags
    """Whether a patient meets the steps on age and sex, which no reading of the notes can change."""
    step_SP: Ints
    """FAILED, UNKNOWN or MET."""
    findings: list[Finding]
    steps: list[Step]
    notices: list[str]
    parts: tuple[Criterion, ...]
    """Each step's criterion."""
    left_SP: Ints
    """MET for those who are left after a step."""

    @property
    def term_findings(self) -> list[Finding]:
        return [own for own in self.findings if own.term]

    @property
    def is_doubtful(self) -> Flags:
        """Whether the reader was unsure of a sentence that the answer rests on."""
        is_doubtful = np.zeros(len(self.met), bool)
        for own in self.term_findings:
            is_doubtful[own.evidence.filter(pc.field("confidence") < DOUBTFUL)["patient"].to_numpy()] = True
        return is_doubtful

    def reaches(self, step: int) -> Flags:
        """Whether the steps before this one leave a patient."""
        return np.asarray(np.all(self.left_SP[:step] == MET, axis=0))

    @property
    def terms(self) -> list[ResolvedTerm]:
        return [own.term for own in self.findings if own.term]


def in_threads(function: Callable[[P], T], parts: Iterable[P], /) -> Iterator[T]:
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        yield from pool.map(function, parts)


class Questions:
    def __init__(self, corpus: Corpus, map: Map = in_threads) -> None:
        self.corpus, self.lookup, self._map = corpus, TermLookup.of(corpus), map
        self.hierarchy = self.lookup.hierarchy
        self.scan = MentionScan(corpus, self.hierarchy)
        self._has_coded_rows = bool(corpus.manifest.facts and corpus.manifest.facts.coded)
        self._kept: dict[int, Events] | None = None

    def keep(self) -> None:
        """Hold all facts but their amounts in memory, at 55 bytes each, for a process that answers many questions."""
        self._kept = dict(self.scan.each_shard(lambda shard: (shard.number, self.reader(shard).facts(None, False))))

    def reader(self, shard: Shard) -> EventReader:
        ids = self.corpus.patients.filter(pc.field("shard") == shard.number)["patient_id"].combine_chunks()
        return EventReader(shard, ids, self.hierarchy, self._has_coded_rows)

    def answer(self, criteria: str, times: pa.Array | None = None) -> Answer:
        inquiry = read_criteria(criteria, self.lookup)
        self._refuse_unanswerable(inquiry, criteria)
        answer = self.judge(inquiry, " ".join(criteria.split()), times)
        hints = (
            self._hint(own.leaf, inquiry.at)
            for own in answer.findings
            if own.term and not (own.term.patients or own.term.unknown)
        )
        return replace(answer, notices=[*answer.notices, *filter(None, hints)])

    def judge(
        self, inquiry: Inquiry, criteria: str = "", times: pa.Array | None = None, after: pa.Array | None = None
    ) -> Answer:
        """With `times`, a patient is judged at its own, unless that is null.

        With `after`, only what was known and happened after a patient's own time counts, and windows run on from it.
        """
        terms, version = terms_in(*inquiry.steps), self.corpus.manifest.format_version
        if not self.corpus.manifest.facts and any(own.needs_facts for own in terms):
            raise without_facts(self.corpus.folder)
        patients = self.corpus.patients.select(JUDGED_COLUMNS).append_column(
            "row", [np.arange(len(self.corpus.patients))]
        )
        has_phrase = any(own.topic.concept_id is None for own in terms)
        status = self._status if has_phrase else None
        patients = patients if times is None else patients.append_column("at", times)
        patients = patients if after is None else patients.append_column("after", after)
        judge = Judge(inquiry, patients, self.hierarchy, self._has_coded_rows, status, self._kept)
        reads_mentions = not self.corpus.manifest.facts or any(own.topic.worded for own in terms)
        carries = (
            "fact",
            *["note"] * (has_phrase or judge.reads_notes or reads_mentions),
            *["mention"] * reads_mentions,
        )
        parts = list(self._map(judge, [replace(shard, carries=carries) for shard in self.corpus.shards_of()]))

        order = np.argsort(np.concatenate([part.patients for part in parts]))
        joined = [np.concatenate([np.asarray(part[at]) for part in parts], -1)[..., order] for at in range(1, 7)]
        time, step_SP, leaf_LP, alone_SP, left_SP, ever_LP = joined
        found_LC = np.sum([part.found_LC for part in parts], axis=0)
        findings = [
            Finding(
                leaf,
                terms[leaf] if isinstance(leaf, TermCriterion) else False,
                leaf_LP[number],
                pa.concat_tables([EVIDENCE.empty_table(), *(part.evidence[number] for part in parts)]),
                self._resolved(leaf, ever_LP[number], found_LC[number]) if isinstance(leaf, TermCriterion) else None,
            )
            for number, leaf in enumerate(judge.leaves)
        ]
        was_left_SP = np.insert(left_SP[:-1] == MET, 0, True, axis=0)
        steps = [
            Step(
                _as_step(step, len(inquiry.steps)),
                *(int(own.sum()) for own in (alone == MET, left == MET, was_left & (left == UNKNOWN))),
            )
            for step, alone, left, was_left in zip(inquiry.steps, alone_SP, left_SP, was_left_SP, strict=True)
        ]
        is_current = any(CURRENT in own.term.statuses for own in findings if own.term)
        is_outdated = not self.corpus.manifest.facts and (version == 1 or is_current)
        notices = [f"{WITHOUT_FACTS[min(version, 2)]} {upgrade_advice(self.corpus.folder)}"] if is_outdated else []
        eligible = np.all(step_SP[[not terms_in(step) for step in inquiry.steps]] == MET, axis=0)
        met, notices = left_SP[-1] == MET, [*inquiry.notices, *notices]
        return Answer(
            criteria,
            inquiry.at,
            as_times(time),
            met,
            eligible,
            step_SP,
            findings,
            steps,
            notices,
            inquiry.steps,
            left_SP,
        )

    def times(self, given: pa.Array | None = None) -> pa.Array:
        """At which each patient is judged: the given one, or else its last record's or the corpus's index time."""
        return self.judge(Inquiry((PersonCriterion("observed", "observed", Limits()),)), times=given).times

    def places(self, answer: Answer, shard: Shard) -> Iterator[tuple[str, Events]]:
        """Each term's name, and where the notes of this shard have it, with any status."""
        reader = self.reader(shard)
        for topic in dict.fromkeys(own.leaf.topic for own in answer.findings if isinstance(own.leaf, TermCriterion)):
            events = (
                reader.facts(topic.concepts | topic.worded, False)
                if topic.concept_id
                else reader.phrase(topic.name, self._status)
            )
            yield topic.name, events.take(reader.of_topic(events, topic) & (events["note_index"] >= 0))

    @property
    def _status(self) -> StatusReader:
        return self.lookup.tagger.status if self.lookup.tagger else status_reader()

    def _refuse_unanswerable(self, inquiry: Inquiry, criteria: str) -> None:
        patients = self.corpus.patients
        is_undated = patients["last_note_time"].null_count == len(patients)
        if is_undated and inquiry.at not in ("first", "last"):
            raise Mistake(
                criteria, criteria.lower().rfind(" at ") + 1, "no note has a date, so a day would leave nobody."
            )
        for leaf, _ in (own for step in inquiry.steps for own in leaves_in(step)):
            if isinstance(leaf, PersonCriterion) and leaf.trait != "observed":
                if patients[leaf.trait].null_count == len(patients):
                    raise Mistake(
                        criteria, leaf.place, f"no patient's {leaf.trait} is known, so this would leave nobody."
                    )
            elif is_undated and (isinstance(leaf, PersonCriterion) or leaf.is_timed or leaf.least_days > 1):
                raise Mistake(criteria, leaf.place, "no note has a date, so a window would leave nobody.")
            elif isinstance(leaf, TermCriterion) and set(leaf.sources) - {"notes"} and not self._has_coded_rows:
                raise Mistake(criteria, leaf.place, "the corpus has no coded rows, so this would leave nobody.")

    def _resolved(self, term: TermCriterion, truth: Ints, found_C: Ints) -> ResolvedTerm:
        rows = np.flatnonzero(found_C)
        found_as = {
            self.hierarchy.names[row]: int(found_C[row]) for row in rows[np.argsort(-found_C[rows], kind="stable")]
        }
        kinds = np.unique(self.hierarchy.is_drug[list(term.topic.concepts | term.topic.worded)]).tolist() or [False]
        statuses = list(term.statuses) or [CURRENT if is_drug else "had" for is_drug in kinds]
        counts = (int((truth == own).sum()) for own in (MET, UNKNOWN))
        return ResolvedTerm(
            term.written,
            term.topic.concept_id,
            term.topic.name,
            statuses,
            conditions_of(term),
            term.limits.unit if term.limits else None,
            next(counts),
            next(counts),
            found_as,
        )

    def _hint(self, term: Leaf, at: At) -> str | None:
        """For a term that finds nobody, the nearest that would."""
        if not isinstance(term, TermCriterion) or not term.topic.concept_id:
            return None
        name = self.lookup.name_for(term.topic)
        near = [
            TermCriterion(f"{name}[{status}]", term.topic, (status,))
            for status in ("had", "any")
            if not term.topic.worded
        ]
        near += [TermCriterion(self.lookup.name_for(topic), topic) for topic in self.lookup.near(term.topic)]
        steps = self.judge(Inquiry(tuple(near), at)).steps if near else []
        found = [f"{step.written}, with {step.alone:,}" for step in steps if step.alone]
        return f"{term.written} finds nobody. The nearest term that would is {found[0]}." if found else None


def _as_step(part: Criterion, steps: int) -> str:
    is_loose = isinstance(part, Combination) and " or " in part.written.lower() and not part.written.endswith(")")
    return f"({part.written})" if is_loose and steps > 1 and part.written[0] != "(" else part.written
