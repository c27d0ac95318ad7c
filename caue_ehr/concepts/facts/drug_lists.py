"""Where a note lists all that the patient takes. Whatever an earlier note had, and this one lacks, has ended."""

import re
from collections.abc import Iterator

import numpy as np

from caue_ehr.concepts.facts.age_and_sex import PERSON
from caue_ehr.concepts.facts.fact import Detail
from caue_ehr.concepts.facts.fact_status import FactStatus
from caue_ehr.concepts.facts.numerals import Page, one_of
from caue_ehr.text.headings import RELATIVES
from caue_ehr.text.pieces import Ints

DRUG_LIST = "CAUE:drug_list"
WITHOUT_NAMES = PERSON | {DRUG_LIST: "Full list of drugs"}
"""The concepts that are in no vocabulary, as no name finds them. Their rows follow its last."""
REACH = 40  # In characters

_DRUGS = r"(?:medications?|medicines?|meds)"
_FULL_HEADING = re.compile(
    rf"(?:(?:current|home|outpatient|active|admission|discharge|patient's) )*{_DRUGS}(?: list)?"
    r"(?: (?:on|at|upon|prior to) (?:the )?(?:home|admission|discharge))?\W*"
)
_IN_PART = re.compile(
    r"\b"
    + one_of(
        "see refer unchanged change changes same above before reviewed unknown unsure unclear recall remember addition "
        "also plus resume previous other others etc new given administered chart attached incomplete several multiple"
    )
)
_NONE = re.compile(rf"\s*(?:none|nil|no {_DRUGS})(?: at present| currently)?\s*(?:\.|\n|$)")
_TAKES_NONE = re.compile(
    rf"(?:(?:takes?|taking|on) no|(?:not|n't) (?:currently )?(?:take|taking|on) any) "
    rf"(?:(?:current|regular|daily|prescription|home) )?{_DRUGS}(?: at (?:present|home|this time)| currently| now)?\.?$"
)
_NOT_NOW = re.compile(rf"\b{one_of(f'{RELATIVES} wife husband was were had if should will must until do')}")


def drug_lists(page: Page, drugs: Ints, vocabulary_size: int) -> Iterator[Detail]:
    """`drugs` has the first piece of each drug that the patient takes, in order."""
    pieces, text, concept = page.pieces, page.text, vocabulary_size + len(PERSON)
    sections = page.layout.sections
    stops = np.append(sections.firsts[1:], len(pieces))
    is_list = sections.among(("medications", "discharge_medications")) & (sections.bodies < stops)
    firsts, bodies, stops = sections.firsts[is_list], sections.bodies[is_list], stops[is_list]
    has_drug = np.searchsorted(drugs, bodies) < np.searchsorted(drugs, stops)
    columns = page.sentence_spans(firsts)[0], pieces.ends[bodies - 1], pieces.ends[stops - 1], has_drug
    for start, body, end, is_filled in zip(*(own.tolist() for own in columns), strict=True):
        is_whole = (is_filled and not _IN_PART.search(text, body, end)) or _NONE.match(text, body, end)
        if is_whole and _FULL_HEADING.fullmatch(text, start, body):
            yield Detail(concept, start, body, status=FactStatus.PRESENT)

    named = np.flatnonzero(pieces.among("medication medications medicine medicines meds"))
    named = named[page.follows(np.flatnonzero(pieces.among("no any")), named, 2)]
    for start, end in zip(*(own.tolist() for own in page.sentence_spans(named)), strict=True):
        found = _TAKES_NONE.search(text, max(start, end - 2 * REACH), end)
        if found and not _NOT_NOW.search(text, max(start, found.start() - REACH), found.start()):
            yield Detail(concept, *found.span(), status=FactStatus.PRESENT)
