"""FHIR bulk exports."""

import base64
import gzip
import json
import shutil
from datetime import datetime
from itertools import permutations

import pyarrow.parquet as pq
import pytest

from caue_ehr import CaueError
from caue_ehr.config.build import BuildConfig
from caue_ehr.config.load import with_values
from caue_ehr.corpus.reader import Corpus
from caue_ehr.embed.note_files import read_notes
from caue_ehr.etl.build_job import build_corpus
from caue_ehr.ingest.local_notes import file_rows
from caue_ehr.ingest.source_rows import Dropped


def resources_in(folder):
    files = (
        (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes()) for path in folder.glob("*.ndjson*")
    )
    return [json.loads(line) for file in files for line in file.splitlines() if line.strip()]


@pytest.mark.slow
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


def patient(id, **fields):
    return {"resourceType": "Patient", "id": id} | fields


def encounter(id, start=None, end=None, **fields):
    own = {"resourceType": "Encounter", "id": id, "subject": {"reference": "Patient/p"}}
    return own | {"period": {"start": start, "end": end}} | fields


def of(reference):
    return {"subject": {"reference": reference}}


def during(id, **period):
    return {"context": {"encounter": [{"reference": f"Encounter/{id}"}], "period": period}}


def updated(month):
    return {"meta": {"lastUpdated": f"2024-{month:02}-01T10:00:00Z"}}


def link(kind, reference):
    return {"link": [{"type": kind, "other": {"reference": reference}}]}


def linking(id, url, kind=None, **fields):
    return document(id, "", content=[{"attachment": {"url": url, "contentType": kind}}], **fields)


def binary(id, text, kind="text/plain", encoding="utf-8"):
    return {"resourceType": "Binary", "id": id} | document(id, text, kind, encoding)["content"][0]["attachment"]


def deletion(*urls, **fields):
    entries = [{"request": {"method": "DELETE", "url": url}} for url in urls]
    return {"resourceType": "Bundle", "type": "transaction", "entry": entries} | fields


def saved(folder, resources):
    """A file for each, in this order."""
    folder.mkdir(exist_ok=True, parents=True)
    for number, resource in enumerate(resources):
        (folder / f"{number:03}.ndjson").write_text(json.dumps(resource))
    return folder


def texts_of(notes):
    texts = {}
    for note in notes.to_pylist():
        texts.setdefault(note["patient_id"], []).append(note["text"])
    return texts


@pytest.fixture
def read(tmp_path):
    def texts_and_dropped(*resources, **settings):
        records = read_notes(saved(tmp_path / "export", resources), with_values(BuildConfig(), settings))
        return texts_of(records.notes), records.dropped

    return texts_and_dropped


@pytest.fixture
def column(tmp_path):
    def by_note(name, *resources, **settings):
        rows = file_rows(saved(tmp_path / "export", resources), with_values(BuildConfig(), settings)).to_pylist()
        return {row["note_id"].partition("/")[2]: row[name] for row in rows if not row["dropped"]}

    return by_note


WRONG = {"status": "entered-in-error"}
VERSIONS = {
    "later": ([document("1", "old", **updated(1)), document("1", "new", **updated(2))], ["new"]),
    "numbered": (
        [document("1", "old", meta={"versionId": "9"}), document("1", "new", meta={"versionId": "10"})],
        ["new"],
    ),
    "signed": ([document("1", "old", docStatus="preliminary"), document("1", "new", docStatus="final")], ["new"]),
    "in error": ([document("1", "old", **updated(1)), document("1", "old", **updated(2), **WRONG)], []),
    "in error, undated": ([document("1", "old", **updated(1)), document("1", "old", **WRONG)], []),
    "restored": ([document("1", "old", **updated(1), **WRONG), document("1", "new", **updated(2))], ["new"]),
    "deleted": ([document("1", "old", **updated(1)), deletion("DocumentReference/1")], []),
    "another type deleted": ([document("1", "old"), deletion("DiagnosticReport/1", "Observation/1")], ["old"]),
    "made again": ([deletion("DocumentReference/1", **updated(1)), document("1", "new", **updated(2))], ["new"]),
    "moved": ([document("1", "old", **updated(1)), document("1", "old", **updated(2), **of("Patient/q"))], []),
    "patient deleted": ([document("1", "old"), patient("p"), deletion("https://fhir.invalid/Patient/p")], []),
    "visit deleted": ([document("1", "old", **during("v")), encounter("v"), deletion("Encounter/v")], []),
    "visit in error": (
        [document("1", "old", **during("v")), encounter("v", **updated(1)), encounter("v", **updated(2), **WRONG)],
        [],
    ),
    "binary": ([linking("1", "Binary/b"), binary("b", "old") | updated(1), binary("b", "new") | updated(2)], ["new"]),
    "binary deleted": ([linking("1", "Binary/b"), binary("b", "old"), deletion("Binary/b")], []),
}


@pytest.mark.parametrize("case", VERSIONS)
def test_the_last_version_holds_in_any_order_of_files(read, case):
    resources, expected = VERSIONS[case]
    for order in permutations(resources):
        assert read(*order, document("other", "other", **of("Patient/o")))[0].get("p", []) == expected


def test_a_patients_last_version_holds(column):
    versions = patient("p", gender="male", **updated(1)), patient("p", gender="female", **updated(2))
    for order in permutations(versions):
        assert column("sex", *order, document("1", "a")) == {"1": "F"}


def test_each_version_that_goes_is_counted_once(read):
    resources = [document("1", "a"), document("1", "a"), document("2", "b")]
    assert read(*resources, deletion("DocumentReference/2", "DocumentReference/never-sent")) == (
        {"p": ["a"]},
        {Dropped.DELETED: 1, Dropped.RESENT: 1},
    )


def test_versions_that_nothing_orders_are_refused(read):
    with pytest.raises(CaueError, match=r"000.ndjson: line 1, and .*001.ndjson: line 1: two versions.*--add"):
        read(document("1", "gout"), document("1", "no gout"))


def test_a_reference_names_one_type(read):
    device = {"fullUrl": "urn:uuid:7", "resource": {"resourceType": "Device", "id": "d"}}
    person = {"fullUrl": "urn:uuid:8", "resource": patient("7")}
    notes = [{"resource": document(f"in-{id}", f"bundled {id}", **of(f"urn:uuid:{id}"))} for id in "78"]
    episode = {"encounter": [{"reference": "EpisodeOfCare/v"}]}
    texts, dropped = read(
        document("1", "patient", **of("Patient/7")),
        document("2", "device", **of("Device/7"), **during("w")),
        document("3", "group", **of("https://fhir.invalid/Group/7/_history/1")),
        document("4", "typed", subject={"reference": "urn:uuid:7", "type": "Location"}),
        document("5", "episode", context=episode, **of("Patient/7")),
        encounter("v", **WRONG),
        encounter("w"),
        {"resourceType": "Bundle", "entry": [device, person, *notes]},
    )
    assert texts == {"7": ["patient", "episode", "bundled 8"]}
    assert dropped == {Dropped.OTHER_SUBJECT: 4}


def test_a_contained_resource_belongs_to_its_container(read, column):
    def inside(id, **fields):
        contained = [
            patient("p", **fields),
            encounter("v", end=f"202{id}-01-01", **of("#p")),
            binary("b", f"text {id}"),
        ]
        return linking(id, "#b", contained=contained, context={"encounter": [{"reference": "#v"}]}, **of("#p"))

    known = {"identifier": [{"system": "urn:mrn", "value": "7"}]}
    resources = inside("1", gender="male"), inside("2"), inside("3", **known), inside("4", gender="female", **known)
    assert sorted(read(*resources)[0].values()) == [["text 1"], ["text 2"], ["text 3", "text 4"]]
    assert column("sex", *resources) == {"1": "M", "2": None, "3": "F", "4": "F"}
    assert [time.year for time in column("time", *resources).values()] == [2021, 2022, 2023, 2024]


def test_linked_patients_are_one_person_under_the_id_in_use(read, column):
    resources = [
        patient("a", birthDate="1950-01-01", **link("replaced-by", "Patient/b")),
        patient("c", **link("replaces", "Patient/b")),
        patient("x", **link("seealso", "Patient/y")),
        patient("y", **link("seealso", "Patient/x")),
        patient("child", **link("seealso", "RelatedPerson/a")),
        deletion("Patient/b"),
        *(document(id, id, **of(f"Patient/{id}")) for id in ("a", "b", "c", "x", "y", "child")),
    ]
    assert read(*resources)[0] == {"c": ["a", "b", "c"], "x": ["x", "y"], "child": ["child"]}
    assert column("birth", *resources)["c"] == datetime(1950, 1, 1)


def test_a_death_belongs_to_the_person_and_to_the_one_visit_that_it_lies_in(column):
    periods = {
        "before": ("2020-01-01", "2020-03-04T22:00:00-05:00"),  # The day of death has begun in UTC.
        "last": ("2020-03-05T01:00:00-05:00", "2020-03-05T21:00:00-05:00"),
        "certificate": ("2020-03-09", "2020-03-09"),
        "open": ("2020-02-01", None),
    }
    resources = [
        patient("p", deceasedDateTime="2020-03-05"),
        patient("alive"),
        patient("undated", deceasedBoolean=True),
        *(encounter(id, *period) for id, period in periods.items()),
        *(document(id, id, **during(id)) for id in periods),
        *(document(id, id, **during(id), **of(f"Patient/{id}")) for id in ("alive", "undated", "unknown")),
    ]
    others = {"alive": False, "undated": True, "unknown": None}
    assert column("died", *resources) == dict.fromkeys(periods, True) | others
    by_visit = {"before": False, "last": True, "certificate": None, "open": None, "undated": None}
    assert column("died", *resources, **{"notes.unit": "visit"}) == others | by_visit


def test_an_export_that_states_no_death_leaves_it_unknown(column):
    assert column("died", patient("p"), document("1", "a")) == {"1": None}


def test_a_note_is_never_dated_by_the_start_of_care_or_of_its_day(column):
    admitted, day_end = "2020-01-01T08:00:00Z", datetime(2020, 1, 1, 23, 59, 59, 999999)
    assert column(
        "time",
        encounter("stay", admitted, "2020-01-09T15:00:00Z"),
        encounter("open", admitted),
        encounter("clinic", admitted, **{"class": {"code": "AMB"}}),
        *(document(id, id, **during(id, start=admitted)) for id in ("stay", "open", "clinic", "absent")),
        document("midnight", "a", date="2020-01-01T00:00:00Z"),
        document("local", "a", date="2020-01-01T00:00:00.000-05:00"),
        document("evening", "a", date="2020-01-01T19:00:00-05:00"),
    ) == {
        "stay": datetime(2020, 1, 9, 15),
        "open": None,
        "clinic": day_end,
        "absent": None,
        "midnight": day_end,
        "local": datetime(2020, 1, 2, 4, 59, 59, 999999),
        "evening": datetime(2020, 1, 2),
    }


def test_attachments_are_found_in_the_export_and_nowhere_else(read, tmp_path):
    (folder := tmp_path / "export" / "attachments").mkdir(parents=True)
    (secret := tmp_path / "secret.txt").write_text("outside")
    (folder / "a b.txt").write_text("file")
    (folder / "1590000000-ab").write_bytes("<p>café</p>".encode("cp1252"))
    (folder / "scan").write_bytes(b"%PDF-1.4 plain")
    (folder / "link.txt").symlink_to(secret)
    outside = [
        "../secret.txt",
        "attachments/../../secret.txt",
        "attachments/%2e%2e/%2e%2e/secret.txt",
        "attachments/link.txt",
        str(secret),
        secret.as_uri(),
        "https://fhir.invalid/attachments/a%20b.txt",
        "Binary/absent",
    ]
    assert read(
        linking("1", "Binary/b"),
        linking("2", "https://fhir.invalid/r4/Binary/c/_history/1", "application/pdf"),
        linking("3", "./attachments/a%20b.txt"),
        linking("4", "attachments/1590000000-ab", "text/html; charset=windows-1252"),
        linking("5", "attachments/scan"),
        binary("b", "binary"),
        binary("c", "<p>its own type</p>", "text/html"),
        *(linking(f"out-{number}", url) for number, url in enumerate(outside)),
    ) == ({"p": ["binary", "its own type", "file", "café"]}, {Dropped.LINKED: len(outside), Dropped.UNREADABLE: 1})


def test_each_export_in_a_folder_has_its_own_attachments(tmp_path):
    for month in ("january", "february"):
        saved(tmp_path / month, [linking(month, "./attachments/1.txt")])
        (tmp_path / month / "attachments").mkdir()
        (tmp_path / month / "attachments" / "1.txt").write_text(month)
    assert texts_of(read_notes(tmp_path, BuildConfig()).notes) == {"p": ["january", "february"]}


def test_an_attachment_that_is_no_text_or_does_not_decode_is_counted(read, caplog):
    resources = [
        document("1", "plain"),
        document("2", "38 °C", encoding="cp1252"),
        document("3", "37 °C", "text/plain; charset=windows-1252", "cp1252"),
        document("4", "36 °C", "text/plain; charset=utf-8", "cp1252"),
        document("5", "wide", encoding="utf-16-le"),
        document("6", "a", "text/plain; charset=unheard-of"),
        document("7", "%PDF-1.7\n%âãÏÓ", None, "latin-1"),
        document("8", "%PDF-1.4 all in ASCII", None),
    ]
    assert read(*resources) == ({"p": ["plain", "37 °C"]}, {Dropped.UNREADABLE: 2, Dropped.UNDECODED: 4})
    assert f"dropped {Dropped.UNDECODED}: 4" in caplog.text
    assert read(*resources, encoding="cp1252")[0] == {"p": ["plain", "38 °C", "37 °C"]}


def test_attachments_of_one_format_are_the_parts_of_a_note(read):
    forms = [("<p>one two</p>", "text/html"), ("one", "text/plain"), ("two", "text/plain")]
    content = [document("", *form)["content"][0] for form in forms]
    assert read(document("1", "", content=content))[0] == {"p": ["one\n\ntwo"]}


def cda(body, head='<?xml version="1.0" encoding="ISO-8859-1"?>'):
    person = "<recordTarget><patientRole><patient><name>Zebrawood</name></patient></patientRole></recordTarget>"
    return f'{head}<ClinicalDocument xmlns="urn:hl7-org:v3">{person}<component>{body}</component></ClinicalDocument>'


def test_cda_gives_its_narrative(read):
    sections = """<structuredBody><component><section><title>Family history</title>
        <text><list><item>Breast cancer</item><item>Ménière</item></list></text>
        <entry><observation><text>coded</text></observation></entry>
        <component><section><title>Problems:</title><text>
          <paragraph><content revised="delete">Gout. </content>K &lt;b 3<br/>Asthma</paragraph>
        </text></section></component></section></component></structuredBody>"""
    embedded = '<nonXMLBody><text mediaType="{}" representation="B64">{}</text></nonXMLBody>'
    entity = '<!DOCTYPE x [<!ENTITY e "entity">]>'
    texts, dropped = read(
        document("1", cda(sections), "application/xml", "latin-1"),
        document("2", cda(embedded.format("text/plain", base64.b64encode(b"Dictated.").decode())), None),
        document("3", cda(embedded.format("application/pdf", base64.b64encode(b"%PDF-1.4").decode())), "text/xml"),
        document("4", cda(sections)[:-30], "application/cda+xml"),
        document("5", cda("<nonXMLBody><text>&e;</text></nonXMLBody>", entity), "text/xml"),
        document("6", "<other>XML</other>", "text/xml"),
    )
    lines = [line.strip(" *") for line in texts["p"][0].splitlines() if line.strip()]
    assert lines == ["Family history:", "Breast cancer", "Ménière", "Problems:", "K <b 3", "Asthma"]
    assert (texts["p"][1:], dropped) == (["Dictated."], {Dropped.UNREADABLE: 4})


def test_types_that_are_passed_over_are_named(read, caplog):
    read(document("1", "a"), *({"resourceType": kind} for kind in ("Observation", "Procedure", "Observation")))
    assert "not read: Observation (2), Procedure (1)." in caplog.text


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
        *(condition("icd-10-cm", code) for code in ("F32.A", "U07.1", "U99.9")),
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
    [person] = corpus.patients.to_pylist()
    assert (person["sex"], int(person["age"]), person["labels"]) == ("F", 49, ["108", "657", "7"])
    once = Dropped.LINKED, Dropped.UNREADABLE, Dropped.NO_NARRATIVE, Dropped.REPLACED, Dropped.REFUTED, Dropped.UNMAPPED
    assert corpus.manifest.dropped == {Dropped.ERROR: 2} | dict.fromkeys(once, 1)
    assert "give no label: U99.9 (1)" in corpus.manifest.notices[0]


@pytest.mark.slow
def test_a_build_and_this_process_read_the_same_and_only_what_holds_is_a_label(build, tmp_path):
    two_codes = condition("icd-10-cm", "E11.9") | {"id": "two"}
    two_codes["code"]["coding"].append({"system": "http://hl7.org/fhir/sid/icd-10-cm", "code": "N18.3"})
    resources = [
        patient("p", gender="female", deceasedBoolean=True, **link("replaces", "Patient/old")),
        patient("q"),
        encounter("v", end="2020-01-09"),
        encounter("wrong", **WRONG),
        document("1", "stale", **updated(1)),
        document("1", "fresh", **updated(2), **during("v", start="2020-01-01")),
        document("2", "deleted"),
        document("3", "merged", **of("Patient/old")),
        document("4", "device", **of("Device/p")),
        document("5", "38 °C", encoding="cp1252"),
        linking("6", "Binary/b", **of("Patient/q")),
        linking("7", "attachments/7.txt", **of("Patient/q")),
        binary("b", "binary"),
        two_codes | of("Patient/old"),
        condition("icd-10-cm", "I10", "differential"),
        condition("icd-10-cm", "I10", "provisional"),
        condition("icd-10-cm", "I10") | {"id": "later"} | updated(1),
        condition("icd-10-cm", "I10", "refuted") | {"id": "later"} | updated(2),
        condition("icd-10-cm", "I10") | {"encounter": {"reference": "Encounter/wrong"}},
        condition("icd-10-cm", "I10") | {"id": "gone"},
        deletion("DocumentReference/2", "Condition/gone"),
        {"resourceType": "Observation"},
    ]
    (tmp_path / "attachments").mkdir()
    (tmp_path / "attachments" / "7.txt").write_text("file")
    corpus, here = build("fhir", saved(tmp_path, resources)), read_notes(tmp_path, BuildConfig())
    names = ["patient_id", "note_index", "note_id", "time", "text"]
    assert corpus.notes_of(["p", "q"]).notes.select(names).to_pylist() == here.notes.select(names).to_pylist()
    assert texts_of(here.notes) == {"p": ["fresh", "merged"], "q": ["binary", "file"]}
    assert corpus.patients.select(["patient_id", "sex", "died", "labels"]).to_pydict() == {
        "patient_id": ["p", "q"],
        "sex": ["F", None],
        "died": [True, False],
        "labels": [["158", "49"], []],  # CCS: chronic kidney disease, and diabetes without complication
    }
    conditions = {Dropped.UNCONFIRMED: 2, Dropped.REFUTED: 2, Dropped.DELETED_CONDITION: 1}
    assert corpus.manifest.dropped == here.dropped | conditions
    assert corpus.manifest.notices[0] == "Resources of these types are not read: Observation (1)."


def test_a_death_before_the_index_time_is_no_outcome(build, tmp_path):
    deaths = {"earlier": {"deceasedDateTime": "2019-06-01"}, "later": {"deceasedDateTime": "2021-06-01"}, "never": {}}
    deaths |= {"same-day": {"deceasedDateTime": "2020-01-01"}, "undated": {"deceasedBoolean": True}}
    notes = [document(id, "Well.", date="2019-01-01", **of(f"Patient/{id}")) for id in deaths]
    export = saved(tmp_path / "export", [*(patient(id, **fields) for id, fields in deaths.items()), *notes])
    (tmp_path / "cohort.csv").write_text(
        "patient_id,index_time\n" + "".join(f"{id},2020-01-01 08:00\n" for id in deaths)
    )
    corpus = build("fhir", export, cohort=tmp_path / "cohort.csv")
    assert corpus.patients["died"].to_pylist() == [None, True, False, None, None]


def add(corpus, path=None, **files):
    build_corpus("fhir", path, corpus.folder, corpus.manifest.settings, add=True, **files)
    return Corpus(corpus.folder)


def all_stored(corpus):
    return str([pq.ParquetFile(path).read().to_pylist() for path in corpus.folder.glob("[!t]*/**/*.parquet")]).lower()


def coded(id, code, status="confirmed", **fields):
    return condition("icd-10-cm", code, status) | {"id": id} | fields


@pytest.mark.slow
def test_additions_correct_delete_and_merge_as_a_fresh_build_of_all_exports(build, tmp_path):
    january = [
        patient("p", gender="male", **updated(1)),
        encounter("v", end="2020-01-09"),
        encounter("wrong"),
        binary("b", "old binary") | updated(1),
        binary("unchanged", "unchanged binary"),
        document("deleted", "Zebrawood deleted."),
        document("corrected", "old", **updated(1)),
        document("kept", "kept", **updated(2)),
        document("moved", "moved"),
        document("of-wrong", "Zebrawood visit.", **during("wrong")),
        document("merged", "merged", **of("Patient/old")),
        document("of-deleted", "Zebrawood patient.", **of("Patient/deleted")),
        document("revived", "revived"),
        document("replacer", "Zebrawood replacer.", relatesTo=replacing("revived")),
        linking("linked", "Binary/b"),
        linking("relinked", "Binary/unchanged", **updated(1)),
        linking("file", "attachments/1.txt"),
        coded("refuted", "I10"),
        coded("deleted", "J45.909"),
        coded("one-of-two", "E11.9"),
        coded("two-of-two", "E11.9"),
        coded("merged", "N18.3", **of("Patient/old")),
    ]
    february = [
        patient("p", gender="female", **updated(2), **link("replaces", "Patient/old")),
        encounter("wrong", **WRONG),
        binary("b", "new binary") | updated(2),
        document("corrected", "new", **updated(2)),
        document("kept", "stale", **updated(1)),
        document("moved", "moved", **updated(2), **WRONG),
        document("moved-on", "moved", **of("Patient/q")),
        document("new", "of an earlier visit", subject=None, **during("v")),
        linking("relinked", "Binary/unchanged", date="2020-02-02T10:00:00Z", **updated(2)),
        coded("refuted", "I10", "refuted"),
    ]
    gone = "DocumentReference/deleted", "DocumentReference/replacer", "Patient/deleted"
    march = [deletion(*gone, "Condition/deleted", "Condition/one-of-two")]
    april = [document("deleted", "Zebrawood deleted."), document("late", "Zebrawood late.", **of("Patient/deleted"))]
    (saved(tmp_path / "all" / "1", january) / "attachments").mkdir()
    (tmp_path / "all" / "1" / "attachments" / "1.txt").write_text("file")
    corpus = build("fhir", tmp_path / "all" / "1", {"shard_megabytes": 0.0005})
    for name, resources in (("2", february + march), ("3", april)):
        corpus = add(corpus, saved(tmp_path / "all" / name, resources))

    texts = {name: sorted(own) for name, own in texts_of(corpus.notes_of(["p", "q"]).notes).items()}
    expected = ["file", "kept", "merged", "new", "new binary", "of an earlier visit", "revived", "unchanged binary"]
    assert texts == {"p": expected, "q": ["moved"]}
    assert corpus.patients.select(["sex", "labels"]).to_pydict() == {"sex": ["F", None], "labels": [["158", "49"], []]}
    assert corpus.fingerprint == build("fhir", tmp_path / "all").fingerprint
    assert "zebrawood" not in all_stored(corpus)


@pytest.mark.slow
@pytest.mark.parametrize("unit", ["person", "visit"])
def test_a_person_who_is_removed_by_any_id_leaves_the_kept_resources_too(build, tmp_path, unit):
    theirs = [
        patient("zebrawood", **link("replaces", "Patient/zebrawood-old")),
        encounter("zebrawood-visit", **of("Patient/zebrawood")),
        linking("1", "Binary/b", **during("zebrawood-visit"), **of("Patient/zebrawood")),
        binary("b", "Zebrawood rash."),
        coded("c", "I10", **of("Patient/zebrawood")),
    ]
    corpus = build(
        "fhir", saved(tmp_path / "1", [*theirs, document("2", "Well.", **during("v"))]), {"notes.unit": unit}
    )
    (tmp_path / "out.csv").write_text("person_id\nzebrawood-old\n")
    assert "zebrawood" not in all_stored(corpus := add(corpus, remove=tmp_path / "out.csv"))
    assert "zebrawood" not in all_stored(corpus := add(corpus, saved(tmp_path / "2", theirs)))
    assert corpus.patients["subject_id"].to_pylist() == ["p"]


@pytest.mark.slow
def test_a_corpus_without_its_resources_takes_no_export(build, tmp_path):
    corpus = build("fhir", saved(tmp_path / "export", [document("1", "Well.")]))
    shutil.rmtree(corpus.folder / "ledger" / "fhir")
    manifest = json.loads((corpus.folder / "manifest.json").read_text())
    parts = {name: part for name, part in manifest["parts"].items() if not name.startswith("ledger/fhir")}
    (corpus.folder / "manifest.json").write_text(json.dumps(manifest | {"parts": parts}))
    with pytest.raises(CaueError, match="Build it again from all exports"):
        add(corpus, tmp_path / "export")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (json.dumps(document("2", "a"))[:-9], "not one whole JSON object"),
        (json.dumps(document("2", "a", content=[{"attachment": {"data": "%"}}])), "its attachment is not base64"),
        (json.dumps(document("2", "a", date="yesterday")), "not a resource of FHIR R4"),
        (json.dumps(document("2", "a", subject="p")), "not a resource of FHIR R4"),
        (json.dumps(document("2", "a", relatesTo=[{"code": "replaces", "target": 1}])), "not a resource of FHIR R4"),
        (json.dumps(patient("p", deceasedBoolean="no")), "not a resource of FHIR R4"),
        (json.dumps(deletion("Patient?name=x")), "a deletion does not name one resource"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, cause):
    (tmp_path / "a.ndjson").write_text(f"{json.dumps(document('1', 'a'))}\n{line}\n")
    with pytest.raises(CaueError, match=f"a.ndjson: line 2: {cause}"):
        read_notes(tmp_path, BuildConfig())
