"""What the terms meant and how many patients each criterion leaves, in words."""

import textwrap
from collections.abc import Sequence

from tabulate import tabulate

from caue_ehr.criteria.questions import ResolvedTerm, Step

KINDS_SHOWN = 12
STATUS_WORDS = {"had": "has or had", "any": "any mention"}


def meaning_of(term: ResolvedTerm) -> str:
    what = f"{term.name} ({term.concept_id})" if term.concept_id else f'the words "{term.name}"'
    statuses = " or ".join(STATUS_WORDS.get(status, status) for status in term.statuses)
    return f"{what}, {statuses}: {term.patients:,} patient{'s' * (term.patients != 1)}"


def answer_lines(terms: Sequence[ResolvedTerm], steps: Sequence[Step], patients: int) -> list[str]:
    lines = []
    for term in terms:
        kinds = [f"{name} {count:,}" for name, count in term.found_as.items()]
        listed = "; ".join(kinds[:KINDS_SHOWN]) + f"; and {len(kinds) - KINDS_SHOWN} more" * (len(kinds) > KINDS_SHOWN)
        lines += [f"{term.written} = {meaning_of(term)}"]
        lines += textwrap.wrap(listed, 120, initial_indent="    as ", subsequent_indent="       ")
    rows = [("All patients", "", f"{patients:,}")]
    rows += [
        ("and " * bool(number) + own.written, f"{own.alone:,}", f"{own.left:,}") for number, own in enumerate(steps)
    ]
    table = tabulate(rows, ["Criterion", "Alone", "Left"], colalign=["left", "right", "right"], disable_numparse=True)
    return [*lines, *[""] * bool(lines), *table.splitlines()]
