"""A trial's criteria as they were read, and the file in which a user corrects them."""

import re
from dataclasses import dataclass

from caue_ehr.criteria.criterion import Combination, Criterion, Mistake
from caue_ehr.criteria.question_reader import read_criteria
from caue_ehr.criteria.syntax import split_at
from caue_ehr.criteria.term_lookup import TermLookup
from caue_ehr.errors import CaueError
from caue_ehr.screening.bounds import UnreadError
from caue_ehr.screening.protocol import UNKNOWN_IF, UNREAD, WHERE, Eligibility, Entry
from caue_ehr.screening.statements import StatementReader

ADVICE = f"""\
# Correct this file, and give it to `caue screen --criteria`. The lines below a criterion decide, not its text.
#   {WHERE}:       it is met where this holds. Write it as for `caue cohort --where`.
#   {UNKNOWN_IF}:  if it is not met but this holds, a person must judge.
#   {UNREAD}:      it is left for a person.
"""
_ALTERNATIVE = re.compile(r"(?i)^or\b|\bor[ .:;]*$")
_SELF_CONTAINED = re.compile(r"(?i)\b(?:adequate|laboratory|all of the following)\b")


@dataclass(frozen=True)
class TrialCriterion:
    number: int
    """From 1, through inclusions and exclusions."""
    kind: str
    """ "inclusion" or "exclusion"."""
    text: str
    where: str | None = None
    unknown_if: str | None = None
    unread: str | None = None
    """Why it is left for a person."""


@dataclass(frozen=True)
class ReadTrial:
    criteria: list[TrialCriterion]
    trees: dict[int, tuple[Criterion, Criterion]]
    """By number, for those that were read: where each surely holds, and where it may."""

    def __str__(self) -> str:
        lines, kind = [ADVICE.rstrip()], ""
        for criterion in self.criteria:
            lines += ["", f"{criterion.kind.capitalize()} criteria:"] * (criterion.kind != kind)
            lines += ["", f"{criterion.number}. {criterion.text}"]
            given = {WHERE: criterion.where, UNKNOWN_IF: criterion.unknown_if, UNREAD: criterion.unread}
            lines += [f"   {key}: {words}" for key, words in given.items() if words]
            kind = criterion.kind
        return "\n".join([*lines, ""])


def read_trial(protocol: Eligibility, lookup: TermLookup) -> ReadTrial:
    entries, source = protocol.entries, protocol.source
    reader, trial = StatementReader(lookup), ReadTrial([], {})
    for number, entry in enumerate(entries, 1):
        head = number, "exclusion" if entry.is_exclusion else "inclusion", entry.whole
        try:
            if entry.given:
                written = _given(entry, source)
            else:
                _refuse_dependent(entries, number - 1)
                bounds = reader.read(entry)
                written = [(0, side.text) for side in dict.fromkeys([bounds.sure, bounds.possible])]
            sure, *doubtful = (_tree(words, lookup, line, source) for line, words in written)
        except UnreadError as error:
            trial.criteria.append(TrialCriterion(*head, unread=str(error)))
        else:
            trial.criteria.append(TrialCriterion(*head, *(words for _, words in written)))
            trial.trees[number] = sure, Combination("", (sure, *doubtful), 1) if doubtful else sure
    return trial


def _given(entry: Entry, source: str) -> list[tuple[int, str]]:
    """A `where` that the user has added counts, though the line that says unread was left."""
    if WHERE in entry.given:
        return [entry.given[key] for key in (WHERE, UNKNOWN_IF) if key in entry.given]
    if UNKNOWN_IF in entry.given:
        raise CaueError(f'{source}: line {entry.given[UNKNOWN_IF][0]}: "{UNKNOWN_IF}:" needs a "{WHERE}:" beside it.')
    raise UnreadError(entry.given[UNREAD][1] or "it is left for a person")


def _refuse_dependent(entries: list[Entry], place: int) -> None:
    """A list whose indents were lost still hangs on its first line, and an inclusion on its "or"."""
    entry = entries[place]
    for number, earlier in reversed(list(enumerate(entries[:place], 1))):
        if earlier.is_exclusion != entry.is_exclusion or earlier.given:
            break
        if earlier.text.endswith(":") and not earlier.items and not entry.ordinal and _restricts(earlier):
            raise UnreadError(f"it may belong to the list that criterion {number} opens")
    before, after = entries[max(place - 1, 0)].text, "".join(later.text for later in entries[place + 1 : place + 2])
    is_choice = _ALTERNATIVE.search(entry.text) or re.search(r"(?i)\bor$", before) or re.match(r"(?i)or\b", after)
    if is_choice and not entry.is_exclusion:
        raise UnreadError('"or" joins it to another criterion')


def _restricts(lead: Entry) -> bool:
    if re.search(r"(?i)\b(?:within|past|last|history|no|not|none|except|for|two|three|\d)\b", lead.text):
        return not (_SELF_CONTAINED.search(lead.text) and not lead.is_exclusion)
    return not (
        _SELF_CONTAINED.search(lead.text) or (lead.is_exclusion and re.search(r"(?i)\b(?:any|including)\b", lead.text))
    )


def _tree(words: str, lookup: TermLookup, line: int, source: str) -> Criterion:
    """A mistake in a user's line stops the run. One in a line of our own, whose number is 0, leaves it unread."""
    try:
        if split_at(words)[0] != words:
            raise CaueError("all criteria are judged at one time. Give it with --at.")
        steps = read_criteria(words, lookup).steps
    except CaueError as error:
        if line:
            raise CaueError(f"{source}: line {line}: {error}") from None
        raise UnreadError(
            (error.problem if isinstance(error, Mistake) else str(error)).partition(". ")[0].rstrip(".")
        ) from None
    return steps[0] if len(steps) == 1 else Combination(words, steps, len(steps))
