"""The lessons in others' texts. The project holds only offsets and labels, so the texts are read from a folder."""

import csv
import gzip
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from caue_ehr.concepts.status.lessons import LESSONS, Lesson, Mark
from caue_ehr.storage.damage import stored_file

HEADINGS = {
    "ALLERGY": "Allergies",
    "ASSESSMENT": "Assessment",
    "CC": "Chief complaint",
    "DIAGNOSIS": "Diagnoses",
    "DISPOSITION": "Disposition",
    "EDCOURSE": "Emergency department course",
    "EXAM": "Physical examination",
    "GENHX": "History of present illness",
    "GYNHX": "Gynecologic history",
    "IMAGING": "Imaging",
    "IMMUNIZATIONS": "Immunizations",
    "LABS": "Laboratory data",
    "MEDICATIONS": "Medications",
    "OTHER_HISTORY": "Other history",
    "PASTMEDICALHX": "Past medical history",
    "PASTSURGICAL": "Past surgical history",
    "PLAN": "Plan",
    "PROCEDURES": "Procedures",
    "ROS": "Review of systems",
}
"""MTS-Dialog gives a section's heading as a code. Its code for family and social history stands for either."""


def open_notes(data: Path) -> list[Lesson]:
    """All notes of ACI-Bench, MTS-Dialog and CodiEsp, with the model-labelled mentions that some have."""
    lines = (LESSONS / "open_notes.tsv").read_text(encoding="utf-8").splitlines()[1:]
    spans = {f"{source}/{note}": marks for source, note, marks in (line.split("\t") for line in lines)}
    return [
        Lesson(
            name,
            heading + text,
            [
                Mark(len(heading) + int(start), len(heading) + int(end), letter)
                for start, end, letter in re.findall(r"(\d+)-(\d+)(\w)", spans.get(name, ""))
            ],
        )
        for name, heading, text in _notes(data)
    ]


def _notes(data: Path) -> Iterator[tuple[str, str, str]]:
    with (
        stored_file(data / "aci-bench/notes.csv.gz") as path,
        gzip.open(path, "rt", encoding="utf-8", newline="") as file,
    ):
        yield from [(f"aci-bench/{row['patient_id']}", "", row["text"]) for row in csv.DictReader(file)]
    with stored_file(data / "sections/mts-dialog.csv") as path, path.open(encoding="utf-8", newline="") as file:
        for number, row in enumerate(csv.DictReader(file)):
            heading = HEADINGS.get(row["section"])
            yield f"mts-dialog/{number}", f"{heading}:\n" if heading else "", row["text"]
    with stored_file(data / "codiesp/notes") as folder:
        yield from [(f"codiesp/{path.stem}", "", path.read_bytes().decode()) for path in sorted(folder.iterdir())]


def human_lessons(data: Path) -> list[Lesson]:
    """MACCROBAT and cTAKES judge only denial and doubt, so a mention allows every label that agrees with them."""
    lessons = []
    for name in ("maccrobat", "ctakes"):
        with stored_file(data / f"mentions/{name}.jsonl") as path:
            for note in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
                marks = [Mark(own["start"], own["end"], _letters(own)) for own in note["mentions"] if "negated" in own]
                lessons.append(Lesson(f"{name}/{note['id']}", note["text"], marks))
    return lessons


def _letters(mention: dict[str, Any]) -> str:
    """MACCROBAT leaves much that is doubted, prevented or over as affirmed."""
    return "nrow" if mention["negated"] else "uw" if mention.get("uncertain") else "phruwaf"
