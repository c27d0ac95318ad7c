"""One patient's notes with every mention's status and cue, and the concepts through time."""

from collections.abc import Collection
from typing import Any

import numpy as np

from caue_ehr.concepts.facts.fact_status import HAD, MENTION_WORDS, has_status
from caue_ehr.concepts.roles import Role
from caue_ehr.concepts.vocabularies.merging import plain_title
from caue_ehr.criteria.questions import Answer, Questions
from caue_ehr.criteria.sightings import COLUMNS

KINDS = {Role.PROBLEM: "Problems", Role.DRUG: "Drugs", Role.PROCEDURE: "Procedures"}
FACTS = ["patient_id", "subject_id", "age", "sex"]
PLACE = ("note_index", "start", "end", "status")

Mark = dict[str, Any]


def patient_record(questions: Questions, patient: int, answer: Answer | None = None) -> dict[str, Any]:
    """The places of the answer's terms are marked as `asked`."""
    scan, hierarchy = questions.scan, questions.hierarchy
    [facts] = questions.corpus.patients.select(FACTS).slice(patient, 1).to_pylist()
    [shard] = questions.corpus.shards_of([facts["patient_id"]])
    notes = shard.notes(["note_index", "note_id", "category", "time", "text"]).sort_by("note_index").to_pylist()
    mentions = shard.mentions(COLUMNS)
    found, first = scan.sightings(mentions), scan.first_note[patient]

    marks: list[dict[tuple[int, int], Mark]] = [{} for _ in notes]
    cue_spans: list[set[tuple[int, int]]] = [set() for _ in notes]
    timeline: dict[int, dict[int, int]] = {}
    for (note, concept, start, end, status), cues in zip(
        np.stack(found, 1).tolist(), mentions["cues"].to_pylist(), strict=True
    ):
        note, name = note - first, hierarchy.names[concept]
        spans = sorted({(cue["start"], cue["end"]) for cue in cues})
        cue_spans[note].update(spans)
        words = [" ".join(notes[note]["text"][slice(*span)].split()) for span in spans]
        mark = {
            "concept": concept,
            "name": plain_title(name),
            "status": MENTION_WORDS[status],
            "cues": words,
        }
        marks[note].setdefault((start, end), mark | {"minor": not hierarchy.is_clinical[concept]})
        if hierarchy.is_clinical[concept]:
            by_note = timeline.setdefault(concept, {})
            by_note[int(note)] = min(status, by_note.get(note, status))
    for name, events in questions.places(answer, shard) if answer else ():
        for note, start, end, status in zip(*(events[own].tolist() for own in PLACE), strict=True):
            phrase = {"name": name, "status": MENTION_WORDS[status], "cues": []}
            marks[note].setdefault((start, end), phrase)["asked"] = True

    def order(concept: int) -> tuple[int, bool, int, str]:
        kind = next(number for number, role in enumerate(KINDS) if hierarchy.roles[concept] & role)
        return (
            kind,
            not has_status(np.array([*timeline[concept].values()]), HAD).any(),
            -len(timeline[concept]),
            hierarchy.names[concept].lower(),
        )

    return dict(facts) | {
        "notes": [
            {name: note[name] for name in ("note_id", "category")}
            | {"time": note["time"] and f"{note['time']:%Y-%m-%d %H:%M}", "pieces": _pieces(note["text"], own, cues)}
            for note, own, cues in zip(notes, marks, cue_spans, strict=True)
        ],
        "concepts": [
            {
                "concept": concept,
                "name": plain_title(hierarchy.names[concept]),
                "kind": list(KINDS.values())[order(concept)[0]],
                "statuses": {note: MENTION_WORDS[status] for note, status in timeline[concept].items()},
            }
            for concept in sorted(timeline, key=order)
        ],
    }


def _pieces(text: str, marks: dict[tuple[int, int], Mark], cues: Collection[tuple[int, int]]) -> list[Mark]:
    """Of marks that overlap, one that was asked for is shown, and else the first."""
    taken, chosen = np.zeros(len(text), bool), []
    wanted = sorted(marks.items(), key=lambda item: ("asked" not in item[1], item[0]))
    for (start, end), mark in [*wanted, *((span, {"cue": True}) for span in sorted(cues))]:
        if not taken[start:end].any():
            taken[start:end] = True
            chosen.append((start, end, mark))
    pieces, cursor = [], 0
    for start, end, mark in sorted(chosen, key=lambda own: own[0]):
        pieces += [{"text": text[cursor:start]}, {"text": text[start:end]} | mark]
        cursor = end
    return [*pieces, {"text": text[cursor:]}]
