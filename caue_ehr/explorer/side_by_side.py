"""Two patients' notes, cut into plain and highlighted pieces."""

from dataclasses import asdict
from typing import Any

from caue_ehr.corpus.reader import AnnotatedNotes
from caue_ehr.features.statuses import COUNTED_AS, Status
from caue_ehr.search.explain import reasons_for
from caue_ehr.search.index import Index
from caue_ehr.search.terms import Occurrence, Terms

REASONS = 6

Marks = list[tuple[Occurrence, int]]
"""Places, each with the number of its reason."""


def compare(index: Index, patient: str | None, text: str | None, match: str) -> dict[str, Any]:
    query, other = index.query(patient, text), index.query(match, None)
    reasons: list[dict[str, Any]] = []
    query_marks: Marks = []
    match_marks: Marks = []
    notice = index.unexplained
    if query.notes and other.notes and not index.unexplained:
        asked, found = index.terms(query.notes), index.terms(other.notes)
        links = index.links(query, found, asked, REASONS)
        reasons = list(map(asdict, reasons_for(links, found, asked)))
        match_marks = _marks(found, [link.term for link in links])
        query_marks = _marks(asked, [link.counterpart for link in links])
        if (view := index.view_share(query.direction, other.direction)) is not None:
            notice = f"The sentence model, which reads the notes as a whole, adds {view:.2f}."
    return {
        "similarity": float(query.direction @ other.direction),
        "reasons": reasons,
        "notice": notice,
        "query": _side(index, patient, query.notes, query_marks),
        "match": _side(index, match, other.notes, match_marks),
    }


def _marks(terms: Terms, numbers: list[int | None]) -> Marks:
    marks = [(place, reason) for reason, n in enumerate(numbers) if n is not None for place in terms.places(n)]
    return sorted(marks)


def _side(index: Index, patient: str | None, notes: AnnotatedNotes | None, marks: Marks) -> dict[str, Any]:
    about: dict[str, Any] = {"labels": []}
    if patient is not None:
        facts = index.people.describe(index.people.row_of(patient))
        about = {name: facts[name] for name in ("patient_id", "age", "sex")}
        about["labels"] = [index.label_title(label) for label in facts["labels"]]
    rows = notes.notes.select(["category", "time", "text"]).to_pylist() if notes else []
    return about | {
        "notes": [
            {
                "category": row["category"],
                "time": row["time"] and f"{row['time']:%Y-%m-%d %H:%M}",
                "pieces": _pieces(row["text"], [mark for mark in marks if mark[0].note == number]),
            }
            for number, row in enumerate(rows)
        ]
    }


def _pieces(text: str, marks: Marks) -> list[dict[str, Any]]:
    """Cut a note into plain and highlighted pieces.

    The page gets text rather than offsets, because JavaScript counts an emoji as two characters.
    """
    pieces: list[dict[str, Any]] = []
    cursor = 0
    for place, reason in marks:
        if place.start >= cursor:
            denied = bool(COUNTED_AS[place.status] == Status.NEGATED)
            marked = {"text": text[place.start : place.end], "reasons": [reason], "flags": place.flags}
            pieces += [{"text": text[cursor : place.start]}, {**marked, "denied": denied}]
            cursor = place.end
        else:  # One term of the query can be the counterpart of several, and MetaMap's mentions overlap.
            pieces[-1]["reasons"].append(reason)
    return [*pieces, {"text": text[cursor:]}]
