"""One patient's notes with every mention's status and cue, and the concepts through time."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.concepts.facts.fact_status import HAD, MENTION_WORDS, has_status
from caue_ehr.concepts.roles import Role
from caue_ehr.concepts.vocabularies.merging import plain_title
from caue_ehr.criteria.questions import Answer, Questions
from caue_ehr.criteria.sightings import COLUMNS
from caue_ehr.explorer.mention_corrections import KnownCorrections, correction_of

KINDS = {Role.PROBLEM: "Problems", Role.DRUG: "Drugs", Role.PROCEDURE: "Procedures"}
FACTS = ["patient_id", "subject_id", "age", "sex"]
NOTE_FIELDS = ["note_index", "note_id", "category", "time", "text", "sentence_starts"]
PLACE = ("note_index", "start", "end", "status")

Mark = dict[str, Any]


def headings(patients: pa.Table, times: pa.Array | None) -> list[dict[str, Any]]:
    """Who these patients are, and the day on which each is judged. The corpus's age may be that of a later day."""
    aged = pc.coalesce(patients["index_time"], patients["last_note_time"]).to_pylist()
    judged = [None] * len(patients) if times is None else times.to_pylist()
    return [
        facts
        | {
            "judged": time and str(time.date()),
            "aged": str(own.date()) if time and own and time.date() < own.date() else None,
        }
        for facts, time, own in zip(patients.select(FACTS).to_pylist(), judged, aged, strict=True)
    ]


def patient_record(
    questions: Questions, patient: int, answer: Answer | None, corrections: KnownCorrections
) -> dict[str, Any]:
    """The places of the answer's terms are marked as `asked`, and the notes that it could not know as `is_later`."""
    scan, hierarchy = questions.scan, questions.hierarchy
    [facts] = headings(questions.corpus.patients.slice(patient, 1), answer and answer.times.slice(patient, 1))
    [shard] = questions.corpus.shards_of([facts["patient_id"]])
    notes = shard.notes(NOTE_FIELDS).sort_by("note_index").to_pylist()
    index_time = answer and answer.times[patient].as_py()
    mentions = shard.mentions(COLUMNS)
    found, first = scan.sightings(mentions), scan.first_note[patient]

    marks: list[dict[tuple[int, int], Mark]] = [{} for _ in notes]
    cue_spans: list[set[tuple[int, int]]] = [set() for _ in notes]
    timeline: dict[int, dict[int, set[int]]] = {}
    asked: set[int] = set()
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
            "place": {"note": int(note), "start": start, "end": end},
            "corrected": correction_of(corrections, notes[note], start, end),
        }
        marks[note].setdefault((start, end), mark | {"minor": not hierarchy.is_clinical[concept]})
        if hierarchy.is_clinical[concept]:
            timeline.setdefault(concept, {}).setdefault(int(note), set()).add(status)
    for name, events in questions.places(answer, shard) if answer else ():
        asked.update(events["concept"].tolist())
        for note, start, end, status in zip(*(events[own].tolist() for own in PLACE), strict=True):
            phrase = {"name": name, "status": MENTION_WORDS[status], "cues": []}
            marks[note].setdefault((start, end), phrase)["asked"] = True

    def is_had(concept: int) -> bool:
        return bool(has_status(np.array([*set().union(*timeline[concept].values())]), HAD).any())

    def order(concept: int) -> tuple[int, bool, bool, int, str]:
        kind = next(number for number, role in enumerate(KINDS) if hierarchy.roles[concept] & role)
        return (
            kind,
            concept not in asked,
            not is_had(concept),
            -len(timeline[concept]),
            hierarchy.names[concept].lower(),
        )

    return facts | {
        "notes": [
            {name: note[name] for name in ("note_id", "category")}
            | {"time": note["time"] and f"{note['time']:%Y-%m-%d %H:%M}", "pieces": _pieces(note["text"], own, cues)}
            | {"is_later": bool(index_time and note["time"] and note["time"] > index_time)}
            for note, own, cues in zip(notes, marks, cue_spans, strict=True)
        ],
        "concepts": [
            {
                "concept": concept,
                "name": plain_title(hierarchy.names[concept]),
                "kind": list(KINDS.values())[order(concept)[0]],
                "asked": concept in asked,
                "statuses": {
                    note: list(dict.fromkeys(MENTION_WORDS[status] for status in sorted(statuses)))
                    for note, statuses in timeline[concept].items()
                },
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
