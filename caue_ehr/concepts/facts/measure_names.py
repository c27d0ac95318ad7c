"""Where a batch names something that is measured, near a number."""

from collections.abc import Sequence
from string import digits
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from caue_ehr.concepts.facts.measures import Measure
from caue_ehr.concepts.facts.numerals import Page
from caue_ehr.concepts.roles import Role
from caue_ehr.concepts.tagging.dictionary import Matches
from caue_ehr.concepts.vocabularies.vocabulary import Vocabulary
from caue_ehr.text.phrases import Found, Phrases
from caue_ehr.text.pieces import Flags, Ints, earliest

NEAR, NEAR_SHORT, NEAR_UNLISTED, NEAR_BEFORE = 24, 8, 12, 4  # In pieces, to the number
FULL, SHORT, LATER = 1, 2, 4
LISTS_OF_DRUGS = ("medications", "discharge_medications", "allergies")
PEOPLE = "man male woman female gentleman lady patient"
ROMANS = "i ii iii iv"
SALTS = "sodium potassium calcium magnesium chloride phosphate bicarbonate lactate na k"
OTHER_RATES = (
    "fetal fetus baby tones set programmed mode ddd vvi limit cutoff zone target predicted by atrial than paced"
)
UNLISTED = Measure("")
"""Any other test or substance. Its number counts only as a concentration or a "level"."""


class MeasureName(NamedTuple):
    start: int
    end: int
    measures: tuple[Measure, ...]
    uses: int
    """FULL or SHORT before its number, LATER after it."""
    concept: int
    """That of the mention, if it is UNLISTED."""
    sentence_start: int
    sentence_end: int
    text_start: int
    text_end: int
    in_drug_list: bool
    in_instructions: bool
    after_number: bool


class MeasureNames:
    def __init__(self, vocabulary: Vocabulary, measures: Sequence[Measure]) -> None:
        """Of two measures that notes write alike, the first has the name."""
        self.by_name = {measure.name.lower(): measure for measure in measures}
        by_id = vocabulary.rows([measure.concept_id for measure in measures])
        rows = np.where(by_id < 0, vocabulary.rows_by_name([measure.name for measure in measures]), by_id).tolist()
        self.concepts = dict(zip(measures, rows, strict=True))
        self.by_concept = {row: measure for measure, row in reversed(self.concepts.items()) if row >= 0}
        ids = vocabulary.column("concept_id").take(pa.array(list(self.by_concept), pa.int64())).to_pylist()
        self.by_id = dict(zip(ids, self.by_concept.values(), strict=True))
        pairs = {
            own: tuple(self.by_name[part.lower()] for part in own.name.split(" / "))
            for own in measures
            if " / " in own.name and not own.concept_id
        }
        listed = [
            (name, pairs.get(own, (own,)), use)
            for own in measures
            for names, use in ((own.names, FULL), (own.short_names, SHORT), (own.later_names, LATER))
            for name in names
        ]
        self._called = {
            _bare(name): own for use in (LATER, SHORT, FULL) for name, own, its in listed[::-1] if its == use
        }
        self._called |= {_bare(own.name): (own,) for own in measures if own not in pairs}
        self._phrases = Phrases([name for name, _, _ in listed])
        self._measures = [own for _, own, _ in listed]
        self._uses = np.zeros(len(listed), np.int64)
        np.bitwise_or.at(self._uses, self._phrases.numbers, [use for _, _, use in listed])
        self._single = {
            name: n
            for (name, _, use), n in zip(listed, self._phrases.numbers, strict=True)
            if use == FULL or name in ("t", "p", "r")
        }
        self._glued = f"^(?:{'|'.join(name for name in self._single if name.isalpha())})[0-9]+$"
        self._anywhere = np.array(["anywhere" in own[0].traits for own in self._measures])
        self._is_height = np.array([own[0].name == "Body height" for own in self._measures])
        self._is_rate = np.array([own[0].name in ("-", "Heart rate", "Fetal heart tones") for own in self._measures])
        self._roles = vocabulary.roles

    def called(self, name: str) -> list[int]:
        """The concepts of the measures that are written so. A pair has two."""
        rows = [self.concepts[own] for own in self._called.get(_bare(name), ())]
        return rows if min(rows, default=-1) >= 0 else []

    def find(self, page: Page, mentions: Matches) -> list[MeasureName]:
        pieces = page.pieces
        found = self._phrases.find(pieces, page.layout.sentences).outermost()
        firsts, stops, phrases = found.take(self._is_near(page, found) & ~self._is_a_drug(page, found, mentions))
        others = self._unlisted(page, found, mentions)
        # "BP182/94" is one piece up to the slash.
        glued = np.setdiff1d(page.matching(self._glued), np.concatenate([found.firsts, found.stops - 1]))
        letters = [word.rstrip(digits) for word in pieces.lowered_forms.take(pieces.form_ids[glued]).to_pylist()]
        lengths = np.array(list(map(len, letters)), np.int64)
        unnamed = self._unnamed(page, found)
        starts = np.concatenate(list(unnamed.values()))

        measures = [self._measures[phrase] for phrase in phrases.tolist()]
        measures += [(self.by_concept.get(concept, UNLISTED),) for concept in others.concepts.tolist()]
        measures += [self._measures[self._single[word]] for word in letters]
        measures += [self._measures[self._single[name]] for name, own in unnamed.items() for _ in own]
        parts = (
            (firsts, pieces.ends[stops - 1], self._uses[phrases], -1),
            (others.firsts, pieces.ends[others.stops - 1], FULL, others.concepts),
            (glued, pieces.starts[glued] + lengths, np.where(lengths > 1, FULL, SHORT), -1),
            (starts, pieces.starts[starts], FULL, -1),
        )
        at, ends, uses, concepts = np.concatenate([np.stack(np.broadcast_arrays(*own)) for own in parts], axis=1)
        sections, order = page.layout.sections.around(at), np.argsort(at, kind="stable")
        order = order[~sections.among(("family_history",))[order]]
        columns = pieces.starts[at], ends, uses, concepts, *page.sentence_spans(at), *page.text_spans(at)
        flags = (
            sections.among(LISTS_OF_DRUGS),
            sections.among(("instructions",)),
            page.follows(page.numbers, at, NEAR_BEFORE),
        )
        starts, name_ends, *rest = (column[order].tolist() for column in (*columns, *flags))
        measures = [measures[row] for row in order.tolist()]
        return list(map(MeasureName._make, zip(starts, name_ends, measures, *rest, strict=True)))

    def _is_near(self, page: Page, found: Found) -> Flags:
        """Whether a number stands where the name could have it."""
        among, (firsts, stops, phrases) = page.pieces.among_at, found
        uses, (sentence_starts, sentence_stops) = self._uses[phrases], page.layout.sentence_around(firsts)
        limits = np.minimum(stops + np.where(uses & FULL, NEAR, NEAR_SHORT), sentence_stops + NEAR_SHORT)
        is_near = ((page.next_number(stops) < limits) | among(f"{ROMANS} class fc", stops - 1, 1)) & (uses != LATER)
        is_near |= (page.follows(page.numbers, firsts, NEAR_BEFORE) | among(ROMANS, firsts, -1)) & (uses & LATER > 0)
        tens = page.numbers[among("10 ten", page.numbers) & among("/ of to -", page.numbers, -1)]
        is_scored = earliest(tens, np.maximum(firsts - NEAR_SHORT, sentence_starts), len(page.pieces)) < sentence_stops
        return np.where(self._anywhere[phrases] & (uses == SHORT), is_scored, is_near)

    def _is_a_drug(self, page: Page, found: Found, mentions: Matches) -> Flags:
        """The "mg" of a dose, the "sodium" after a drug, and a part of a drug's or a procedure's name."""
        pieces, among, (firsts, stops, _) = page.pieces, page.pieces.among_at, found
        is_unit = among("mg", firsts) & page.follows(page.numbers, firsts, 1) & ~among(".", firsts, 2)
        is_unit &= pieces.initial_kinds[firsts] == pieces.kinds[pieces.ends[firsts] - 1]  # Not "Mg"
        roles, starts, ends = (np.append(own, 0) for own in (self._roles[mentions.concepts], *mentions[:2]))
        around = np.searchsorted(mentions.firsts, firsts, "right") - 1
        is_part = (ends[around] >= stops) & (ends[around] - starts[around] > stops - firsts)
        is_part &= (roles[around] & (Role.DRUG | Role.PROCEDURE) > 0) & ~among(
            "serum plasma blood total", starts[around]
        )
        before = np.searchsorted(mentions.stops, firsts, "right") - 1
        is_salt = (ends[before] == firsts) & (roles[before] == Role.DRUG) & ~pieces.opens_line[firsts]
        return np.asarray(is_unit | is_part | (is_salt & among(SALTS, firsts)))

    def _unlisted(self, page: Page, found: Found, mentions: Matches) -> Matches:
        """Mentions of tests and substances in other words than the table's, before what may be a result."""
        others = mentions.take(self._roles[mentions.concepts] & (Role.TEST | Role.DRUG) > 0)
        is_free = np.searchsorted(found.stops, others.firsts, "right") == np.searchsorted(found.firsts, others.stops)
        numbers, among = page.next_number(others.stops), page.pieces.among_at
        is_told = np.isin(others.concepts, list(self.by_concept)) | among("level levels trough", others.stops - 1, 1)
        for step in range(1, 6):
            is_told |= among("/ per", numbers, step) & among("l dl ml ul µl μl liter litre mm3 mcl", numbers + step + 1)
        is_test = self._roles[others.concepts] & Role.DRUG == 0
        is_told |= is_test & (numbers == others.stops) & among(".", numbers, 1) & among(", and", others.firsts, -1)
        return others.take(is_free & is_told & (numbers < others.stops + NEAR_UNLISTED))

    def _unnamed(self, page: Page, found: Found) -> dict[str, Ints]:
        """By a name, the numbers that their units tell: "is 5 feet 4 inches", "a 70 kg man", "140/74 mmHg"."""
        among, at = page.pieces.among_at, page.numbers
        feet = at[among("4 5 6", at) & among("feet foot ft '", at, 1)]
        has_inches = np.any([among('inches inch " ”', feet, step) for step in (3, 4, 5)], axis=0)
        is_named = page.follows(found.firsts[self._is_height[found.phrases]], feet, NEAR_SHORT)
        steps = 1 + among("-", at, 1)
        is_told = among(PEOPLE, at, steps + 1) | (among("inches tall", at, -2) & among("and ,", at, -1))
        subjects = -2 - among("currently now", at, -1)
        is_said = among("is was", at, subjects + 1) & among("she he patient who", at, subjects)
        is_told |= is_said & among(". , ( and today currently now in at", at, steps + 1)
        weights = at[among("kg lb lbs pound pounds", at, steps) & is_told & ~page.pieces.attached[at]]
        pairs = at[among("/", at, 1) & (page.pieces.lengths[at] == 3) & ~page.follows(found.firsts, at, NEAR_SHORT)]
        pairs = pairs[among("mmhg", pairs, 3) & page.layout.sections.around(pairs).among(("examination",))]
        beats = np.union1d(
            at[among("bpm", at, 1) | (among("beats", at, 1) & among("minute min", at, 3))], page.matching("^[0-9]+bpm$")
        )
        others = np.union1d(found.firsts[self._is_rate[found.phrases]], np.flatnonzero(page.pieces.among(OTHER_RATES)))
        beats = beats[~page.follows(others, beats, NEAR) & ~among("- to and", beats, -1)]
        return {"height": feet[has_inches & ~is_named], "weight": weights, "bp": pairs, "hr": beats}


def _bare(name: str) -> str:
    return "".join(name.lower().replace("-", " ").split())
