"""Answer criteria on a corpus."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from caue_ehr.concepts.status.flagging import status_reader
from caue_ehr.corpus.reader import Corpus
from caue_ehr.criteria.matching import TermMatch, match_term
from caue_ehr.criteria.sightings import UNDATED, MentionScan, Sightings
from caue_ehr.criteria.syntax import Combination, Criterion, FactCriterion, Mistake, TermCriterion, parse, terms_in
from caue_ehr.criteria.term_lookup import TermLookup
from caue_ehr.features.ragged import Ints
from caue_ehr.text.pieces import Flags

ALWAYS = np.iinfo(np.int64).min
COMPARISONS = {
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
    **dict.fromkeys(["<=", "≤"], operator.le),
    **dict.fromkeys([">=", "≥"], operator.ge),
}
FIRST_RELEASE = (
    "Warning: this corpus does not say what was stopped, planned or an allergy, so all of that counts as had. "
    "Build it again."
)


@dataclass(frozen=True)
class ResolvedTerm:
    """What a term of the criteria was taken to mean."""

    written: str
    concept_id: str | None
    """None for a phrase."""
    name: str
    statuses: list[str]
    patients: int
    found_as: dict[str, int]
    """The concepts that counted, each with its patients, commonest first."""


@dataclass(frozen=True)
class Step:
    """One of the criteria that `and` joins."""

    written: str
    alone: int
    left: int
    """The patients who meet it and all before it."""


@dataclass(frozen=True)
class Answer:
    criteria: str
    met: Flags
    """For each patient of the corpus."""
    eligible: Flags
    """Whether a patient meets the steps on age and sex, which no reading of the notes can change."""
    since: Ints
    """For those who meet the criteria, when they first did. UNDATED if that is not known."""
    terms: list[ResolvedTerm]
    matches: list[TermMatch]
    excluding: list[bool]
    """For each term, whether it stands under a `not`."""
    steps: list[Step]
    notices: list[str]


class _Truth(NamedTuple):
    """A patient whose age or sex is unknown neither meets a criterion on it nor fails it."""

    met: Flags
    failed: Flags
    since: Ints


class _Meaning(NamedTuple):
    concept_id: str | None
    name: str
    own_C: Flags
    needed_C: Flags


class Questions:
    def __init__(self, corpus: Corpus) -> None:
        self.corpus, self.lookup = corpus, TermLookup.of(corpus)
        self.hierarchy = self.lookup.hierarchy
        self.scan = MentionScan(corpus, self.hierarchy)

    def answer(self, criteria: str) -> Answer:
        tree = parse(criteria)
        terms = {term.written: (term, negated) for term, negated in terms_in(tree)}
        meanings = [self._meaning(term, criteria) for term, _ in terms.values()]
        needed_C = reduce(operator.or_, (own.needed_C for own in meanings), np.zeros(len(self.hierarchy), bool))
        found = self.scan.of_concepts(needed_C)
        matches = {
            written: self._match(term, meaning, found)
            for (written, (term, _)), meaning in zip(terms.items(), meanings, strict=True)
        }

        parts = tree.parts if isinstance(tree, Combination) and tree.operator == "all" else (tree,)
        truths = [self._truth(part, matches, criteria) for part in parts]
        left = np.logical_and.accumulate([truth.met for truth in truths])
        facts = [truth.met for part, truth in zip(parts, truths, strict=True) if not any(terms_in(part))]
        first_notes = self.scan.note_times[self.scan.first_note]
        return Answer(
            " ".join(criteria.split()),
            met=left[-1],
            eligible=np.all([np.ones_like(left[-1]), *facts], axis=0),
            since=np.where(left[-1], np.max([first_notes, *(truth.since for truth in truths)], axis=0), UNDATED),
            terms=list(map(self._resolved, (term for term, _ in terms.values()), meanings, matches.values())),
            matches=list(matches.values()),
            excluding=[negated for _, negated in terms.values()],
            steps=[
                Step(_as_step(part, len(parts)), int(truth.met.sum()), int(own.sum()))
                for part, truth, own in zip(parts, truths, left, strict=True)
            ],
            notices=[*_readings(tree), *[FIRST_RELEASE] * (self.corpus.manifest.format_version == 1)],
        )

    def _meaning(self, term: TermCriterion, criteria: str) -> _Meaning:
        hierarchy = self.hierarchy
        if (term.first_day or term.last_day) and (self.scan.note_times == UNDATED).all():
            raise Mistake(criteria, term.name.place, "no note has a date, so a window would leave nobody.")
        if term.is_phrase:
            return _Meaning(None, term.name.text, *np.zeros((2, len(hierarchy)), bool))
        concept_id, name, own_C = self.lookup.resolve(term.name, criteria)
        for excepted in term.excepted:
            own_C &= ~self.lookup.resolve(excepted, criteria)[2]
        classes_C = hierarchy.at_or_above(np.flatnonzero(own_C & hierarchy.is_drug)) & hierarchy.is_drug
        return _Meaning(concept_id, name, own_C, own_C | classes_C)

    def _match(self, term: TermCriterion, meaning: _Meaning, found: Sightings) -> TermMatch:
        if term.is_phrase:
            tagger = self.lookup.tagger
            found = self.scan.of_phrase(term.name.text, tagger.status if tagger else status_reader())
            own, is_drug = np.ones(len(found.note), bool), np.zeros(len(found.note), bool)
        else:
            found = found.take(meaning.needed_C[found.concept])
            own, is_drug = meaning.own_C[found.concept], self.hierarchy.is_drug[found.concept]
        return match_term(term, found, own, is_drug, self.scan, self.hierarchy)

    def _resolved(self, term: TermCriterion, meaning: _Meaning, match: TermMatch) -> ResolvedTerm:
        found = match.sightings.take(match.counted & (match.sightings.concept >= 0))
        patients = self.scan.note_patient[found.note].astype(np.int64)
        pairs = np.unique(((patients << 32) + found.concept)[match.met[patients]])
        concepts, counts = np.unique(pairs & 0xFFFFFFFF, return_counts=True)
        found_as = {self.hierarchy.names[concepts[row]]: int(counts[row]) for row in np.argsort(-counts, kind="stable")}
        kinds = np.unique(self.hierarchy.is_drug[meaning.own_C]).tolist() or [False]
        statuses = list(term.statuses) or ["current" if is_drug else "had" for is_drug in kinds]
        return ResolvedTerm(term.written, meaning.concept_id, meaning.name, statuses, int(match.met.sum()), found_as)

    def _truth(self, criterion: Criterion, matches: dict[str, TermMatch], criteria: str) -> _Truth:
        always = np.full(len(self.scan.patient_ids), ALWAYS)
        if isinstance(criterion, TermCriterion):
            match = matches[criterion.written]
            return _Truth(match.met, ~match.met, match.since)
        if isinstance(criterion, FactCriterion):
            return _Truth(*self._fact(criterion, criteria), always)
        met, failed, since = map(
            np.array, zip(*(self._truth(own, matches, criteria) for own in criterion.parts), strict=True)
        )
        if criterion.operator == "negation":
            return _Truth(failed[0], met[0], always)
        if criterion.operator == "all":
            return _Truth(np.logical_and.reduce(met), np.logical_or.reduce(failed), since.max(axis=0))
        return _Truth(
            np.logical_or.reduce(met), np.logical_and.reduce(failed), np.where(met, since, UNDATED).min(axis=0)
        )

    def _fact(self, fact: FactCriterion, criteria: str) -> tuple[Flags, Flags]:
        column = self.corpus.patients[fact.column]
        if column.null_count == len(column):
            raise Mistake(criteria, fact.place, f"no patient's {fact.column} is known, so this would leave nobody.")
        known, values = column.is_valid().to_numpy(), column.to_numpy()
        holds = COMPARISONS[fact.comparison](np.floor(values) if fact.column == "age" else values, fact.value)
        return known & holds, known & ~holds


def _as_step(part: Criterion, steps: int) -> str:
    is_group = steps > 1 and isinstance(part, Combination) and part.operator != "negation"
    return f"({part.written})" if is_group else part.written


def _readings(criterion: Criterion) -> Iterator[str]:
    """Whoever writes "a and b or c" may well mean "a and (b or c)"."""
    if isinstance(criterion, Combination):
        loose = (part for part in criterion.parts if isinstance(part, Combination) and part.operator == "all")
        if criterion.operator == "any" and any(f"({part.written})" not in criterion.written for part in loose):
            read = " or ".join(_as_step(part, 2) for part in criterion.parts)
            yield f'"and" binds more tightly than "or", so this reads: {read}. Add brackets if you mean otherwise.'
        for part in criterion.parts:
            yield from _readings(part)
