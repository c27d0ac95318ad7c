"""FHIR bulk exports."""

import base64
import gzip
import json
from datetime import datetime

import pytest

from caue_ehr import CaueError
from caue_ehr.config.build import BuildConfig
from caue_ehr.embed.note_files import read_notes
from caue_ehr.ingest.source_rows import Dropped


def resources_in(folder):
    files = (
        (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes()) for path in folder.glob("*.ndjson*")
    )
    return [json.loads(line) for file in files for line in file.splitlines() if line.strip()]


@pytest.mark.parametrize(
    ("sample", "unit"), [("fhir-bulk", "person"), ("fhir-bulk", "visit"), ("fhir-cumulus", "person")]
)
def test_a_sample_builds_to_the_counts_of_its_json(open_data, build, sample, unit):
    folder = open_data / "exports" / sample
    resources, notes, without_text = resources_in(folder), [], 0
    for own in resources:
        if own["resourceType"] in ("DocumentReference", "DiagnosticReport"):
            attachments = own.get("presentedForm") or [content["attachment"] for content in own.get("content", [])]
            visit = own.get("encounter") or own.get("context", {}).get("encounter", [{}])[0]
            key = (own["subject"] if unit == "person" else visit).get("reference")
            data = next((base64.b64decode(one["data"]).strip() for one in attachments if "data" in one), None)
            notes += [(key, data or own["conclusion"])] if key and (data or "conclusion" in own) else []
            without_text += not (key and (data or "conclusion" in own))
    keys, field = {key for key, _ in notes}, "subject" if unit == "person" else "encounter"
    coded = {
        (own[field]["reference"], own["code"]["coding"][0]["code"])
        for own in resources
        if own["resourceType"] == "Condition" and own[field]["reference"] in keys
    }

    corpus = build("fhir", folder, {"notes.unit": unit})
    figures, dropped = corpus.manifest.statistics, corpus.manifest.dropped
    assert (figures.notes, figures.patients) == (len(set(notes)), len(keys))
    assert (
        figures.notes + sum(count for reason, count in dropped.items() if "label" not in reason)
        == len(notes) + without_text
    )
    assert sum(map(len, corpus.patients["labels"].to_pylist())) == len(coded)
    if (sample, unit) == ("fhir-bulk", "person"):
        assert (len(notes), figures.patients, corpus.manifest.label_names["91302008"]) == (
            1215,
            13,
            "Sepsis (disorder)",
        )
        sexes = {own["id"]: own["gender"][0].upper() for own in resources if own["resourceType"] == "Patient"}
        assert dict(zip(*corpus.patients.select(["patient_id", "sex"]).to_pydict().values(), strict=True)) == sexes


def document(id, text, kind="text/plain", encoding="utf-8", **fields):
    attachment = {"contentType": kind, "data": base64.b64encode(text.encode(encoding)).decode()}
    own = {"resourceType": "DocumentReference", "id": id, "subject": {"reference": "Patient/p"}}
    return own | {"content": [{"attachment": attachment}]} | fields


def condition(system, code, status="confirmed"):
    own = {"resourceType": "Condition", "subject": {"reference": "urn:uuid:p"}}
    codings = [
        {"system": "http://snomed.info/sct", "code": "1"},
        {"system": f"http://hl7.org/fhir/sid/{system}", "code": code},
    ]
    return own | {"code": {"coding": codings}, "verificationStatus": {"coding": [{"code": status}]}}


def replacing(id):
    return [{"code": "replaces", "target": {"reference": f"https://fhir.invalid/DocumentReference/{id}/_history/2"}}]


def test_what_is_kept_of_an_export_and_what_is_counted(build, tmp_path):
    visit = {"resourceType": "Encounter", "subject": {"reference": "Patient/p"}, "period": {"end": "2020-05"}}
    resources = [
        {"resourceType": "Patient", "id": "p", "gender": "female", "birthDate": "1970"},
        visit | {"id": "v"},
        visit | {"id": "wrong", "status": "entered-in-error"},
        document("1", "draft", status="superseded"),
        document(
            "2",
            "final café",
            "text/plain;charset=ISO-8859-1",
            "latin-1",
            relatesTo=replacing(1),
            date="2020-01-01T23:00:00-05:00",
        ),
        document("3", "not replaced", status="superseded", date="2020-02-01T00:00:00Z"),
        document("4", "an error", docStatus="entered-in-error", relatesTo=replacing(3)),
        document("5", "K &lt; 3", "text/html", subject=None, context={"encounter": [{"reference": "Encounter/v"}]}),
        document("6", "of a wrong visit", context={"encounter": [{"reference": "Encounter/wrong"}]}),
        document("7", "%PDF", "application/pdf"),
        document("8", "", content=[{"attachment": {"url": "Binary/8"}}]),
        {"resourceType": "DiagnosticReport", "id": "2", "subject": {"reference": "Patient/p"}},
        *(condition("icd-10-cm", code) for code in ("F32.A", "U07.1")),
        condition("icd-9-cm", "428.0"),
        condition("icd-10-cm", "I10", "refuted"),
    ]
    (folder := tmp_path / "export").mkdir()
    (folder / "all").write_text("\n".join(map(json.dumps, resources)))
    (folder / "manifest.json").write_text(json.dumps({"output": [{"type": "Patient"}]}, indent=2))
    corpus = build("fhir", folder)
    notes = corpus.notes_of(["p"]).notes
    assert (
        notes["text"].to_pylist()
        == read_notes(folder, BuildConfig()).notes["text"].to_pylist()
        == ["final café", "not replaced", "K < 3"]
    )
    assert notes["time"].to_pylist()[::2] == [datetime(2020, 1, 2, 4), datetime(2020, 5, 31, 23, 59, 59, 999999)]
    [patient] = corpus.patients.to_pylist()
    assert (patient["sex"], int(patient["age"]), patient["labels"]) == ("F", 49, ["108", "657"])
    once = Dropped.LINKED, Dropped.UNREADABLE, Dropped.NO_NARRATIVE, Dropped.REPLACED, Dropped.REFUTED, Dropped.UNMAPPED
    assert corpus.manifest.dropped == {Dropped.ERROR: 2} | dict.fromkeys(once, 1)
    assert "give no label: U07.1 (1)" in corpus.manifest.notices[0]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (json.dumps(document("2", "a"))[:-9], "not one whole JSON object"),
        (json.dumps(document("2", "é", encoding="latin-1")), "its attachment is not in its stated charset"),
        (json.dumps(document("2", "a", content=[{"attachment": {"data": "%"}}])), "its attachment is not base64"),
        (json.dumps(document("2", "a", date="yesterday")), "not a resource of FHIR R4"),
        (json.dumps(document("2", "a", subject="p")), "not a resource of FHIR R4"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, cause):
    (tmp_path / "a.ndjson").write_text(f"{json.dumps(document('1', 'a'))}\n{line}\n")
    with pytest.raises(CaueError, match=f"a.ndjson: line 2: {cause}"):
        read_notes(tmp_path, BuildConfig())
