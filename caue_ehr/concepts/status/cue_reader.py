"""Gives mentions their flags, from the cues that reach them and from their sections. After NegEx and ConText."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from caue_ehr.concepts.mention import FLAGS
from caue_ehr.concepts.roles import Role
from caue_ehr.concepts.status.cues import STATUSES, Cue, Rules
from caue_ehr.concepts.status.forms import follows_its_term, is_answer, is_sign, unticked_choices
from caue_ehr.concepts.status.reach import REACH, Reach, Spans
from caue_ehr.concepts.status.scopes import Marks, Scopes, lanes
from caue_ehr.concepts.status.status_labels import Columns, Labelled, StatusScore, score_columns
from caue_ehr.text.layout import Layout
from caue_ehr.text.phrases import Found, Phrases
from caue_ehr.text.pieces import DIGIT, Flags, Ints, covered, earliest, expand, previous
from caue_ehr.text.sections import SECTIONS

FORMS = ("answer", "sign")
NEGATED, UNCERTAIN = FLAGS.index("negated"), FLAGS.index("uncertain")
CUE = pa.struct([("flag", pa.string()), ("start", pa.int32()), ("end", pa.int32())])

R = TypeVar("R", bound=Hashable)


class Cued(NamedTuple):
    """What the rules find in a batch."""

    firsts: Ints
    stops: Ints
    """For each mention and flag, the span of the cue or heading that sets it. It starts at -1 if there is none."""
    is_exact: Flags
    """Whether a form, a list's lead-in, a family history, a drug's start or a site's own cue decides for good."""
    cues: Found
    """All that count where they stand, each with twice its kind, and one more if it looks back."""


class _Table:
    """Numbered records under phrases. A phrase may have several, and many phrases share one."""

    def __init__(self, rows: Sequence[tuple[str, int]]) -> None:
        self._phrases = Phrases([phrase for phrase, _ in rows])
        pairs = np.unique(np.array([self._phrases.numbers, [number for _, number in rows]]), axis=1)
        self._bounds, self._records = np.searchsorted(pairs[0], np.arange(len(rows) + 1)), pairs[1]

    def find(self, layout: Layout, mentions: Spans) -> Found:
        """The longest phrases, each once for each of its records, whose number takes the place of the phrase's."""
        return self._with_records(self._phrases.find(layout.pieces, layout.sentences).outermost(), mentions)

    def find_all(self, layout: Layout, mentions: Spans, within: Flags) -> Found:
        return self._with_records(self._phrases.find(layout.pieces, layout.sentences, within), mentions)

    def _with_records(self, found: Found, mentions: Spans) -> Found:
        """Pair each phrase with its records.

        The "without" of "migraine without aura" is part of a name, and does not count.
        """
        found = found.take(~_inside(found, mentions.firsts, mentions.stops, whole=False))
        rows, places = expand(self._bounds[found.phrases], self._bounds[found.phrases + 1])
        return found.take(rows)._replace(phrases=self._records[places])


class CueReader:
    def __init__(self, rules: Rules, own_cues: Sequence[Cue]) -> None:
        """A user's cue takes the place of any built-in one with the same phrase."""
        replaced = {cue.phrase.lower() for cue in own_cues}
        cues = [*own_cues, *(cue for cue in rules.cues if cue.phrase not in replaced)]
        self._sections, self._results = rules.sections, rules.results
        effects = _numbered(cue.effect for cue in cues)
        # A cue of forms that does not stand as one must not hide the shorter cues inside it, so they are found apart.
        self._forms, self._cues = (
            _Table([(cue.phrase, effects[cue.effect]) for cue in cues if (cue.effect.direction in FORMS) == is_form])
            for is_form in (True, False)
        )
        self._sets, self._ends = (_matrix([getattr(own, name) for own in effects]) for name in ("sets", "ends"))
        self._site_cues = Phrases([cue.phrase for cue in own_cues]) if own_cues else None
        # 1 only hides other cues, 2 and on set that flag first, and the last overrules a section.
        self._kinds = np.where(self._sets.any(axis=1), 2 + self._sets.argmax(axis=1).clip(max=len(FLAGS)), 1)
        self._direction = np.array([effect.direction for effect in effects])
        self._reach = np.array([REACH[effect.reach] for effect in effects])
        self._roles = np.array([effect.roles for effect in effects])
        kinds = _numbered((own.kind, own.direction, own.ends) for own in rules.boundaries)
        self._boundaries = _Table([(own.phrase, kinds[own.kind, own.direction, own.ends]) for own in rules.boundaries])
        kind, direction, ends = zip(*kinds, strict=True)
        self._boundary_kind, self._boundary_direction = np.array(kind), np.array(direction)
        self._boundary_ends = _matrix(ends)

    def columns(self, layout: Layout, mentions: Spans, negated: Flags | None = None) -> Columns:
        """As `StatusReader.columns`. Rules do not know how sure they are, so each confidence is null."""
        return flag_columns(layout, mentions, self.cued(layout, mentions), negated)

    def score(self, labelled: Labelled) -> StatusScore:
        return score_columns(self.columns(labelled.layout, labelled.mentions), labelled)

    def cued(self, layout: Layout, mentions: Spans) -> Cued:
        pieces, sections = layout.pieces, layout.sections.around(mentions.firsts)
        was_done = pieces.among_at(self._results, mentions.stops - 1, 1) & (mentions.roles & Role.PROBLEM == 0)
        mentions = mentions._replace(roles=np.where(was_done, 0, mentions.roles))
        cues, backward = self._find_cues(layout, mentions)
        firsts_MS, stops_MS = self._nearest_cues(layout, mentions, cues, backward)
        unticked, *box = unticked_choices(layout, mentions.firsts)
        firsts_MS[unticked, NEGATED], stops_MS[unticked, NEGATED] = box
        by_cue_MS = firsts_MS >= 0
        is_led_in = (by_cue_MS & (firsts_MS < layout.sentence_around(mentions.firsts)[0][:, None]))[:, : len(FLAGS)]
        for default in self._sections:
            own = sections.among((default.section,)) & (mentions.roles & default.roles > 0)
            own &= ~by_cue_MS[:, [STATUSES.index(name) for name in (default.flag, *default.unless)]].any(axis=1)
            column = STATUSES.index(default.flag)
            firsts_MS[own, column], stops_MS[own, column] = sections.firsts[own], sections.bodies[own]
        firsts_MF = firsts_MS[:, : len(FLAGS)]
        # An answer counts from the end of its question, which may be a sentence of its own.
        forms = (cues.firsts - (self._direction == "answer")[cues.phrases])[
            np.isin(self._direction, FORMS)[cues.phrases]
        ]
        site_cues = self._site_cues.find(pieces, layout.sentences).firsts if self._site_cues else forms[:0]
        has_exact_cue = np.isin(layout.sentence_ids[mentions.firsts], layout.sentence_ids[np.append(forms, site_cues)])
        is_of_family = sections.among(("family_history",)) & (firsts_MF[:, FLAGS.index("family")] >= 0)
        is_begun = by_cue_MS[:, STATUSES.index("present")] & (mentions.roles == Role.DRUG)
        is_exact = unticked | is_led_in.any(axis=1) | has_exact_cue | is_of_family | is_begun
        kinds = cues._replace(phrases=2 * self._kinds[cues.phrases] + backward)
        return Cued(firsts_MF, stops_MS[:, : len(FLAGS)], is_exact, kinds)

    def _nearest_cues(self, layout: Layout, mentions: Spans, cues: Found, backward: Flags) -> tuple[Ints, Ints]:
        """For each of M mentions and S statuses, the span of the nearest cue that sets it, or -1."""
        effects, edges = cues.phrases, self._boundaries.find_all(layout, mentions, _statements_with(layout, cues))
        # The "for" of "negative for" is no boundary. That of "for his" is one, though these words also affirm.
        hiding = cues.take(np.flatnonzero(~self._sets[effects, len(FLAGS) :].any(axis=1)))
        edges = edges.take(~_inside(edges, hiding.firsts, hiding.stops, whole=True))
        reach, ending = Reach(layout.pieces, mentions), _marks(cues, self._ends[effects])[0]
        reached = []
        for is_backward in (False, True):
            scopes = self._scopes(layout, mentions, ending, edges, is_backward)
            marks, rows = _marks(cues, self._sets[effects] & (backward == is_backward)[:, None])
            own, lane = effects[rows], lanes(layout, marks)
            starts, stops = scopes.backward(marks) if is_backward else (marks.stops, scopes.forward(marks))
            stops = _without_overlap(starts, stops, lane * len(self._sets) + own)
            limits = self._reach[own], self._roles[own]
            pairs = (
                reach.backward(marks, starts, stops, *limits) if is_backward else reach.forward(marks, stops, *limits)
            )
            pairs = pairs.take(~scopes.in_aside(lane[pairs.cues], starts[pairs.cues], mentions.firsts[pairs.mentions]))
            reached.append(np.stack([pairs.mentions, pairs.gap_stops - pairs.gap_starts, *marks.take(pairs.cues)]))
        columns = np.concatenate(reached, axis=1)
        mention, _, firsts, stops, statuses = columns[:, np.argsort(-columns[1], kind="stable")]
        spans = np.full((2, len(mentions.firsts), len(STATUSES)), -1)
        spans[:, mention, statuses] = firsts, stops  # The last to be written is the nearest.
        return spans[0], spans[1]

    def _find_cues(self, layout: Layout, mentions: Spans) -> tuple[Found, Flags]:
        """The cues that count where they stand, in order, and whether each looks back."""
        forms = self._forms.find(layout, mentions)
        answer = (self._direction == "answer")[forms.phrases]
        answers, signs = forms.take(answer), forms.take(~answer)
        answers = answers.take(is_answer(layout, _whole_labels(layout, mentions), answers.firsts, answers.stops))
        signs = signs.take(is_sign(layout, signs.firsts, signs.stops))
        cues = self._cues.find(layout, mentions)
        cues = cues.take(cues.firsts >= layout.sections.around(cues.firsts).bodies)
        cues, signs = (own.take(~_inside(own, answers.firsts, answers.stops, whole=True)) for own in (cues, signs))
        cues = cues.take(~_inside(cues, signs.firsts, signs.stops, whole=True))
        backward = np.concatenate(
            [
                (self._direction == "backward")[cues.phrases],
                np.ones(len(answers.firsts), bool),
                follows_its_term(layout, signs.firsts, mentions.stops),
            ]
        )
        found = Found(*(np.concatenate(columns) for columns in zip(cues, answers, signs, strict=True)))
        order = np.argsort(found.firsts, kind="stable")
        return found.take(order), backward[order]

    def _scopes(self, layout: Layout, mentions: Spans, ending: Marks, edges: Found, is_backward: bool) -> Scopes:
        edges = edges.take((self._boundary_direction != ("forward" if is_backward else "backward"))[edges.phrases])
        stop, verb, item, aside = (
            _marks(own, self._boundary_ends[own.phrases])[0]
            for kind in ("stop", "verb", "item", "aside")
            for own in [edges.take((self._boundary_kind == kind)[edges.phrases])]
        )
        # A normal finding or a measurement is no part of a list of denials: "no distress, alert", "no rash, pulse 80".
        pieces = layout.pieces
        measured = np.append(pieces.initial_kinds == DIGIT, False)[mentions.stops] & (mentions.roles != Role.PROBLEM)
        measured &= ~np.isin(mentions.stops, pieces.first_pieces)
        affirmed = ((mentions.roles == Role.NORMAL) | measured) & previous(pieces.among(", and"))[mentions.firsts]
        # In "diabetes without complications, gout" the denial only qualifies the problem before it.
        qualified = mentions.take((mentions.roles == Role.PROBLEM) & np.isin(mentions.stops, ending.firsts))
        commas = earliest(np.flatnonzero(pieces.marks(",")), qualified.stops, len(pieces))
        commas = commas[commas < layout.sentence_around(qualified.firsts)[1]]
        at = np.concatenate([mentions.firsts[affirmed], commas])
        item = _joined(item, Marks(at, at + 1, np.full(len(at), NEGATED)))
        return Scopes(layout, _whole_labels(layout, mentions), _joined(stop, ending), verb, item, aside)


def flag_columns(layout: Layout, mentions: Spans, cued: Cued, negated: Flags | None = None) -> Columns:
    """As `StatusReader.columns`, without a confidence, and with no mention misread."""
    pieces, sections = layout.pieces, layout.sections.around(mentions.firsts)
    set_MF = cued.firsts >= 0
    if negated is not None:
        set_MF[:, NEGATED] = negated
    set_MF[:, UNCERTAIN] &= ~set_MF[:, NEGATED]  # "No signs suggestive of infection" leaves no doubt.

    rows, flags = np.nonzero(set_MF & (cued.firsts >= 0))
    shift = pieces.text_starts[pieces.text_ids[mentions.firsts[rows]]]
    starts, ends = pieces.starts[cued.firsts[rows, flags]] - shift, pieces.ends[cued.stops[rows, flags] - 1] - shift
    cues = pa.StructArray.from_arrays([pa.array(FLAGS).take(flags), starts, ends], CUE.names).cast(CUE)
    return {
        "section": pa.array(SECTIONS).take(pa.array(sections.kinds, mask=sections.kinds < 0)),
        **{flag: set_MF[:, column].copy() for column, flag in enumerate(FLAGS)},
        "cues": pa.ListArray.from_arrays(np.searchsorted(rows, np.arange(len(set_MF) + 1)), cues),
        "confidence": pa.nulls(len(set_MF), pa.float32()),
        "misread": np.zeros(len(set_MF), bool),
    }


def _statements_with(layout: Layout, cues: Found) -> Flags:
    """The pieces that any cue could reach. Boundaries are far more common than cues, and matter only there."""
    sentences = np.flatnonzero(np.bincount(layout.sentence_ids[np.append(cues.firsts, cues.firsts - 1).clip(0)]))
    starts = layout.sentences[sentences]
    ends = np.maximum.accumulate(layout.statement_ends[sentences])
    ends[:-1] = np.minimum(ends[:-1], starts[1:])
    return covered(starts, ends, len(layout.pieces))


def _whole_labels(layout: Layout, mentions: Spans) -> Ints:
    """Where labels start. A label starts with the name that holds its last capital, as in "Chest Pain: no"."""
    around = np.searchsorted(mentions.firsts, layout.labels, side="right") - 1
    first, stop = np.append(mentions.firsts, 0)[around], np.append(mentions.stops, 0)[around]
    return np.where(stop > layout.labels, first, layout.labels)


def _numbered(records: Iterable[R]) -> dict[R, int]:
    return {record: number for number, record in enumerate(dict.fromkeys(records))}


def _matrix(statuses: Sequence[tuple[str, ...]]) -> Flags:
    return np.array([[status in own for status in STATUSES] for own in statuses])


def _marks(found: Found, statuses_FS: Flags) -> tuple[Marks, Ints]:
    """A mark for each status of each occurrence, beside the occurrence's row."""
    rows, statuses = np.divmod(np.flatnonzero(statuses_FS), statuses_FS.shape[1])
    return Marks(found.firsts[rows], found.stops[rows], statuses), rows


def _joined(one: Marks, other: Marks) -> Marks:
    return Marks(*(np.concatenate(columns) for columns in zip(one, other, strict=True)))


def _inside(found: Found, firsts: Ints, stops: Ints, *, whole: bool) -> Flags:
    """Whether each lies within one of the spans, as the "without" of "migraine without aura" does."""
    around = np.searchsorted(firsts, found.firsts, side="right") - 1
    first, stop = np.append(firsts, 0)[around], np.append(stops, 0)[around]
    return np.asarray((stop >= found.stops) & (whole | (stop - first > found.stops - found.firsts)))


def _without_overlap(starts: Ints, stops: Ints, groups: Ints) -> Ints:
    """Cut scopes that overlap.

    A scope stops where the next of its group starts. That keeps the work linear in a run of "no no no".
    """
    order = np.lexsort((starts, groups))
    same = np.flatnonzero(np.diff(groups[order]) == 0)
    stops = stops.copy()
    one, other = order[same], order[same + 1]
    stops[one] = np.minimum(stops[one], np.where(stops[other] >= stops[one], starts[other], stops[one]))
    return np.maximum(starts, stops)
