"""Who meets one term, since when, and at which mention it shows best."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from caue_ehr.concepts.facts.fact_status import ASKED, CURRENT, HAD, LASTING, OVER, FactStatus, has_status
from caue_ehr.criteria.hierarchy import KindTree
from caue_ehr.criteria.sightings import UNDATED, MentionScan, Sightings
from caue_ehr.criteria.syntax import TermCriterion
from caue_ehr.features.ragged import Ints
from caue_ehr.text.pieces import Flags
from caue_ehr.text.sections import SECTIONS

TELLING_SECTIONS = ("diagnoses", "discharge_medications", "assessment", "medications", "past_history", "procedures")
"""Where a clinician states a thing rather than mentions it, best first."""
_SECTION_RANKS = np.array([(*TELLING_SECTIONS, name).index(name) for name in (*SECTIONS, "none")])
MICROSECONDS_A_DAY = 86_400_000_000


@dataclass(frozen=True)
class TermMatch:
    met: Flags
    since: Ints
    """For each patient who meets it, the time of the note with which it was met."""
    sightings: Sightings
    """Of the term, whatever their status."""
    counted: Flags
    superseded: Flags

    def best(self, scan: MentionScan, patients: Ints) -> Ints:
        """For each of these patients a row of `sightings`, or -1. One who fails the term gets the nearest miss."""
        own = self.sightings
        wanted = np.zeros(len(self.met), bool)
        wanted[patients] = True
        rows = np.flatnonzero(wanted[scan.note_patient[own.note]])
        keys = own.place, _SECTION_RANKS[own.section], own.status, self.superseded, ~self.counted
        rows = rows[np.lexsort([key[rows] for key in keys])][::-1]
        best = np.full(len(self.met), -1)
        best[scan.note_patient[own.note[rows]]] = rows  # The last to be written is the best.
        return best[patients]


def match_term(
    term: TermCriterion, found: Sightings, own: Flags, is_drug: Flags, scan: MentionScan, hierarchy: KindTree
) -> TermMatch:
    """`own` marks the term's sightings. The others are of classes above it, which count only when they are stopped."""
    inside = np.ones(len(own), bool)
    if term.first_day or term.last_day:
        times = scan.note_times[found.note]
        inside = (times >= _start_of(term.first_day or date.min)) & (times != UNDATED)
        inside &= times < _start_of(term.last_day or date.max) + MICROSECONDS_A_DAY

    must_be_current = np.full(len(own), CURRENT in term.statuses) if term.statuses else is_drug
    affirmed = has_status(found.status, LASTING)
    superseded = _superseded(found, own & must_be_current & affirmed, inside, scan, hierarchy)
    counted = must_be_current & affirmed & ~superseded
    if term.statuses:
        counted |= has_status(found.status, [status for word in term.statuses for status in ASKED[word]])
    else:
        counted |= ~is_drug & has_status(found.status, HAD)
    counted &= own & inside
    if term.sections:
        counted &= np.isin(found.section, [SECTIONS.index(name) for name in term.sections])

    has_it = np.zeros(len(scan.note_patient), bool)
    has_it[found.note[counted]] = True
    notes = np.flatnonzero(has_it)
    counts = np.bincount(scan.note_patient[notes], minlength=len(scan.patient_ids))
    met, since = counts >= term.least_notes, np.full(len(counts), UNDATED)
    since[met] = scan.note_times[notes[(np.cumsum(counts) - counts)[met] + term.least_notes - 1]]
    return TermMatch(met, since, found.take(own), counted[own], superseded[own])


def _superseded(found: Sightings, open_: Flags, inside: Flags, scan: MentionScan, hierarchy: KindTree) -> Flags:
    """The open sightings after which the record says that the thing is over.

    Stopping a class stops its members, and stopping a member ends a mention of its class: "Anticoagulated. Warfarin
    was stopped." A denied class ends no member, since "avoid NSAIDs" stands beside low-dose aspirin.
    """
    stopped = has_status(found.status, OVER)
    ends = np.flatnonzero(inside & has_status(found.status, (*OVER, FactStatus.DENIED)))
    rows, superseded = np.flatnonzero(open_), np.zeros(len(open_), bool)
    if not len(rows):
        return superseded
    place, patient = found.place, scan.note_patient[found.note]
    for concept in np.unique(found.concept[ends]).tolist():
        own_ends = ends[found.concept[ends] == concept]
        for related, ending in (
            (hierarchy.at_or_above, own_ends),
            (hierarchy.at_or_below, own_ends[stopped[own_ends]]),
        ):
            ended = rows[np.append(related([concept]), True)[found.concept[rows]]]  # The last stands for a phrase.
            last = np.full(len(scan.patient_ids), -1)
            np.maximum.at(last, patient[ending], place[ending])
            superseded[ended] |= place[ended] < last[patient[ended]]
    return superseded


def _start_of(day: date) -> int:
    return (day - date(1970, 1, 1)) // timedelta(microseconds=1)
