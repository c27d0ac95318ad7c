"""Results for a terminal, and as JSON."""

import math
import shutil
import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import Any

from caue_ehr.concepts.mention import flags_of
from caue_ehr.search.results import Evidence, Match, Reason, Results
from caue_ehr.text.terminal import printable

MISSED_SEEDS_SHOWN = 10
INDENT = " " * 13


def results_document(results: Results) -> dict[str, Any]:
    return asdict(results) | {"recall": results.recall}


def results_text(results: Results, output: Path | None) -> str:
    count = f"{len(results.matches):,} nearest of {results.candidates:,}"
    if output:
        lines = [f"Wrote the {count} to {output}"]
    elif results.matches:
        lines = [f"The {count}:", *(line for match in results.matches for line in _match_lines(match))]
    else:
        lines = ["Nobody is left after the filters and exclusions."]
    if results.parts:
        lines += ["", f"Read as: {'; '.join(f'{own.written} [{own.patients:,} meet it]' for own in results.parts)}"]
    if results.seeds:
        lines += ["", *_seed_lines(results)]
    if results.notices:
        lines += ["", *results.notices]
    return printable(lines)


def _match_lines(match: Match) -> list[str]:
    facts = [
        match.score != match.similarity and f"cosine {match.similarity:.3f}",
        match.subject_id != match.patient_id and f"subject {match.subject_id}",
        match.age is not None and f"age {math.floor(match.age)}",
        match.sex,
        match.last_note_time and f"last note {match.last_note_time:%Y-%m-%d}",
    ]
    heading = f"{match.rank:>2}. {match.score:6.3f}  {match.patient_id}  {', '.join(fact for fact in facts if fact)}"
    width = max(shutil.get_terminal_size((120, 24)).columns, 40)
    lines = ["", heading.rstrip()] if match.reasons else [heading.rstrip()]
    lines += [
        f"    {title}: {'; '.join(own)}"
        for title, own in (("Lacks", match.lacks), ("Not stated", match.unknown))
        if own
    ]
    for reason in match.reasons:
        lines.append(f"    {reason.contribution:+.3f}  {_title(reason)}")
        quote = reason.sentence and f'"{reason.sentence}"'
        lines += textwrap.wrap(quote, width, initial_indent=INDENT, subsequent_indent=INDENT + " ")
    return lines


def _title(reason: Reason) -> str:
    own, asked = _flagged(reason), reason.query and _flagged(reason.query)
    return own if asked in (None, reason.name) or asked == own else f"{own}  ~  {asked}"


def _flagged(evidence: Evidence) -> str:
    flags = flags_of(evidence)
    return f"{evidence.name} [{', '.join(flags)}]" if flags else evidence.name


def _seed_lines(results: Results) -> list[str]:
    missed = sorted((seed for seed in results.seeds if not seed.recalled), key=lambda seed: -seed.rank)
    found = len(results.seeds) - len(missed)
    lines = [f"Left out in turn, {found:,} of {len(results.seeds):,} seeds are found again ({results.recall:.0%})."]
    lines += [f"  missed: {seed.subject_id}, at rank {seed.rank:,}" for seed in missed[:MISSED_SEEDS_SHOWN]]
    return lines + ["  --json lists every seed's rank."] * (len(missed) > MISSED_SEEDS_SHOWN)
