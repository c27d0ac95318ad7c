"""When a fact was known, when it happened, and until when it is current. Nothing else knows which of two notes wins."""

from functools import cached_property

import numpy as np

from caue_ehr.concepts.facts.fact_status import HAD, LASTING, OVER, FactStatus, has_status
from caue_ehr.criteria.events import A_DRUG_LIST, Events
from caue_ehr.criteria.hierarchy import ALWAYS, KindTree
from caue_ehr.criteria.moments import DAY, LONG_AGO, NEVER, TIMELESS, after_days
from caue_ehr.text.pieces import Flags, Ints

SHORT_LIVED = 366
"""In days. What lasts less runs from its own date, and a history of it is over."""
DOUBTFUL = 0.8
"""A reading is, under this confidence."""
_AGAINST = (FactStatus.UNCERTAIN, FactStatus.PLANNED, FactStatus.DENIED)


class Timeline:
    def __init__(self, events: Events, last_records: Ints, hierarchy: KindTree) -> None:
        """An undated note counts from its patient's last record."""
        self.events, self._hierarchy = events, hierarchy
        self.patient, self.status, self.concept = events["patient"], events["status"], events["concept"]
        self.is_dated = events["known"] != LONG_AGO
        self.known: Ints = np.where(self.is_dated, events["known"], last_records[self.patient])
        self.has_own_day = events["last_day"] != LONG_AGO
        self.is_coded = events["note_index"] < 0
        self.is_drug = hierarchy.of_events(hierarchy.is_drug, self.concept, False)
        self.is_history = has_status(self.status, [FactStatus.HISTORICAL]) & ~self.has_own_day
        """A bare "history of" lies before its note, and in no window."""

    @cached_property
    def record(self) -> Ints:
        """Rises by one with each note, and with each time of coded rows."""
        keys = self.patient, self.events["known"], self.events["note_index"]
        return np.cumsum(np.any([np.diff(key, prepend=-2) != 0 for key in keys], axis=0))

    @cached_property
    def is_outvoted(self) -> Flags:
        """A doubtful "has it", in a note that also doubts or denies the thing."""
        is_doubtful = (self.events["confidence"] < DOUBTFUL) & has_status(self.status, HAD)
        if not is_doubtful.any():
            return is_doubtful
        return is_doubtful & (self._most_in_record(has_status(self.status, _AGAINST).astype(np.int64)) > 0)

    def happened(self, noted: bool = False, of_the_end: bool = False) -> tuple[Ints, Ints]:
        """The earliest and the latest time. What is over has its record's time only if its end is asked for."""
        earliest, latest = np.where(self.is_dated, self.known, LONG_AGO), np.where(self.is_dated, self.known, NEVER)
        if noted:
            return earliest, latest
        is_past = self.is_history | (has_status(self.status, OVER) & ~self.is_coded & (not of_the_end))
        first, last = self.events["first_day"], self.events["last_day"] + DAY - 1
        last = np.where(has_status(self.status, HAD), np.minimum(last, latest), last)
        # The end of a coded row keeps the days of its start, and a row of the same day has its own time.
        has_day = self.has_own_day & ~(
            self.is_coded & (has_status(self.status, OVER) | (first // DAY == earliest // DAY))
        )
        first = np.minimum(first, last)
        # "Stroke in 2009. Takes aspirin for her stroke" may tell of one event.
        is_event = has_status(self.status, HAD) & ~self.is_drug & ~self.is_coded & ~self._is_measured
        told = -self._most_in_record(np.where(is_event & has_day, -first, -NEVER))
        earliest = np.where(is_past, LONG_AGO, np.where(is_event, np.minimum(earliest, told), earliest))
        return np.where(has_day, first, earliest), np.where(has_day, last, latest - is_past)

    @cached_property
    def is_current(self) -> Flags:
        """Whether a fact says that its thing holds, as of its own record."""
        return np.asarray(has_status(self.status, LASTING) & ~(self.is_history & (self._lifetime < SHORT_LIVED)))

    @cached_property
    def is_surely_current(self) -> Flags:
        """Not "smoked for years", nor an acute illness of some year in a note without a date."""
        is_old = (self.is_history & ~self.is_drug) | (
            self.has_own_day & ~self.is_dated & (self._lifetime < SHORT_LIVED)
        )
        return np.asarray(self.is_current & ~(is_old & (self._lifetime < ALWAYS)))

    @cached_property
    def course(self) -> Ints:
        """The days that the record gives it, or -1. "On warfarin for 5 years" looks back, and is no course."""
        days = np.ceil(np.nan_to_num(self.events["days"], nan=-1)).astype(np.int64)
        in_note = self._most_in_record(np.where(has_status(self.status, LASTING) & (days < SHORT_LIVED), days, -1))
        return np.where(self.is_coded, days, in_note)

    @cached_property
    def current_until(self) -> Ints:
        """The first time at which a fact no longer speaks for its thing: it has run out, or a later one ends it."""
        length = np.where(self.course < 0, self._lifetime, self.course)
        from_own_day = self.has_own_day & ((self.course >= 0) | (length < SHORT_LIVED))
        start = np.where(from_own_day, np.minimum(self.events["last_day"], self.known), self.known)
        until = np.where((length == ALWAYS) | (self.known == TIMELESS), NEVER, after_days(start, length))

        lists = np.flatnonzero((self.concept == A_DRUG_LIST) & self.is_dated)
        listed = np.flatnonzero(self.is_drug & self.is_dated & ~(self.is_coded & (self.course >= 0)))
        instant = np.cumsum((np.diff(self.patient, prepend=-1) != 0) | (np.diff(self.known, prepend=LONG_AGO) != 0))
        self._end(until, listed, lists, np.searchsorted(instant[lists], instant[listed], "right"))

        # Stopping a class stops its members, and stopping a member ends a mention of its class: "Anticoagulated.
        # Warfarin was stopped." A denied class ends no member, since "avoid NSAIDs" stands beside low-dose aspirin.
        stopped, rows = has_status(self.status, OVER), np.flatnonzero(self.is_current)
        ends = np.flatnonzero(stopped | has_status(self.status, [FactStatus.DENIED]))
        concepts = self.concept[rows]
        for concept in np.unique(self.concept[ends]).tolist():
            own = ends[self.concept[ends] == concept]
            for related, ending in (
                (self._hierarchy.at_or_above, own),
                (self._hierarchy.at_or_below, own[stopped[own]]),
            ):
                ended = rows[self._hierarchy.of_events(related([concept]), concepts, False) | (concepts == concept)]
                self._end(until, ended, ending, np.searchsorted(ending, ended))
        return until

    def _end(self, until: Ints, rows: Ints, ends: Ints, following: Ints) -> None:
        rows, end = rows[following < len(ends)], ends[following[following < len(ends)]]
        own = self.patient[rows] == self.patient[end]
        until[rows[own]] = np.minimum(until[rows[own]], self.known[end[own]])

    @cached_property
    def _lifetime(self) -> Ints:
        return self._hierarchy.of_events(self._hierarchy.lifetimes, self.concept, ALWAYS)

    @cached_property
    def _is_measured(self) -> Flags:
        return self._hierarchy.of_events(self._hierarchy.is_measured, self.concept, False)

    def _most_in_record(self, numbers: Ints) -> Ints:
        """For each fact, the greatest among those of its concept in its record."""
        most = np.full(len(numbers), LONG_AGO)
        np.maximum.at(most, self._groups, numbers)
        return np.asarray(most[self._groups])

    @cached_property
    def _groups(self) -> Ints:
        return np.unique((self.record << 32) + self.concept, return_inverse=True)[1]
