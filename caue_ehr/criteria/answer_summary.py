"""What the terms meant and how many patients each criterion leaves, in words."""

import textwrap
from collections.abc import Sequence

from tabulate import tabulate

from caue_ehr.criteria.criterion import At
from caue_ehr.criteria.questions import ResolvedTerm, Step

KINDS_SHOWN = 12
STATUS_WORDS = {"had": "has or had", "any": "any mention"}


def sense_of(term: ResolvedTerm) -> str:
    what = f"{term.name} ({term.concept_id})" if term.concept_id else f'the words "{term.name}"'
    statuses = " or ".join(STATUS_WORDS.get(status, status) for status in term.statuses)
    is_value = term.unit and term.statuses == ["had"]
    return ", ".join([what, *[statuses] * (not is_value), *term.conditions])


def meaning_of(term: ResolvedTerm) -> str:
    counts = f"{term.patients:,} patient{'s' * (term.patients != 1)}" + f", unknown for {term.unknown:,}" * bool(
        term.unknown
    )
    return f"{sense_of(term)}: {counts}"


def time_in_words(at: At) -> str:
    """It follows "Each patient is judged"."""
    if at == "last":
        return "at the last record, or at the corpus's index time"
    return "at the first record by which the criteria held" if at == "first" else f"at the end of {at}"


def answer_lines(terms: Sequence[ResolvedTerm], steps: Sequence[Step], patients: int) -> list[str]:
    lines = []
    for term in terms:
        kinds = [f"{name} {count:,}" for name, count in term.found_as.items()]
        listed = "; ".join(kinds[:KINDS_SHOWN]) + f"; and {len(kinds) - KINDS_SHOWN} more" * (len(kinds) > KINDS_SHOWN)
        lines += [f"{term.written} = {meaning_of(term)}"]
        lines += textwrap.wrap(listed, 120, initial_indent="    as ", subsequent_indent="       ")
    rows = [("All patients", "", f"{patients:,}", "")]
    rows += [
        ("and " * bool(number) + own.written, f"{own.alone:,}", f"{own.left:,}", f"{own.unknown:,}")
        for number, own in enumerate(steps)
    ]
    headers = ["Criterion", "Alone", "Left", "Lost as unknown"][: 3 + any(own.unknown for own in steps)]
    align = ["left"] + ["right"] * (len(headers) - 1)
    table = tabulate([row[: len(headers)] for row in rows], headers, colalign=align, disable_numparse=True)
    return [*lines, *[""] * bool(lines), *table.splitlines()]
