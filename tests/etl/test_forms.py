"""Forty real notes in each form that a hospital holds them in give the clean file's vectors."""

import base64
import gzip
import html
import json
import re
import zipfile

import pandas as pd
import pytest

import caue_ehr


def as_rtf(text):
    escaped = re.sub(r"[^\0-\x7f]", lambda found: rf"\u{ord(found[0])}?", re.sub(r"([\\{}])", r"\\\1", text))
    body = re.sub(r"(?m)^([A-Z ]+:)", r"{\\b \1}", escaped).replace("\n", "\\par\r\n")
    return r"{\rtf1\ansi\ansicpg1252{\fonttbl{\f0\fswiss Arial;}}{\*\generator Riched20;}\f0\fs20 " + body + "}"


def as_html(text):
    paragraphs = (
        re.sub(r"^([A-Z ]+:)", r"<b>\1</b>", html.escape(own)).replace("\n", "<br>\n") for own in text.split("\n\n")
    )
    head = "<html><head><style>p { color: red }</style><script>var asthma;</script></head>\n<body>"
    return head + "\n".join(f'<p class="fever">{own}</p>' for own in paragraphs) + "</body></html>"


def marked_up(convert):
    return lambda notes, path: notes.assign(text=notes["text"].map(convert)).to_csv(path, index=False)


def split_rtf(notes, path):
    rows = [
        (patient, patient, start, text[start : start + 500])
        for patient, text in zip(notes["patient_id"], notes["text"].map(as_rtf), strict=True)
        for start in range(0, len(text), 500)
    ]
    pd.DataFrame(rows, columns=["patient_id", "note_id", "line", "text"]).to_csv(path, index=False)


def zip_of_texts(notes, path):
    with zipfile.ZipFile(path, "w") as archive:
        for patient, text in notes.to_numpy():
            archive.writestr(f"export/{patient}.txt", text)
            archive.writestr(f"__MACOSX/export/._{patient}.txt", b"\xff")


def zip_of_tables(notes, path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("1.csv", notes[:20].to_csv(index=False))
        archive.writestr("2.jsonl", notes[20:].to_json(orient="records", lines=True))


def fhir(notes, path):
    forms = [
        ("text/plain; charset=UTF-16", "utf-16", str),
        ("text/html", "utf-8", as_html),
        ("text/rtf", "ascii", as_rtf),
    ]
    lines = []
    for number, (patient, text) in enumerate(notes.to_numpy()):
        kind, encoding, convert = forms[number % 3]
        attachment = {"contentType": kind, "data": base64.b64encode(convert(text).encode(encoding)).decode()}
        own = {"resourceType": "DocumentReference", "content": [{"attachment": attachment}]}
        own = own if number % 2 else {"resourceType": "DiagnosticReport", "presentedForm": [attachment]}
        lines.append(json.dumps(own | {"id": str(number), "subject": {"reference": f"Patient/{patient}"}}))
    path.mkdir()
    (path / "0a1b").write_bytes(gzip.compress("\n".join(lines).encode()))


FORMS = {
    "rtf.csv": marked_up(as_rtf),
    "split-rtf.csv": split_rtf,
    "html.csv": marked_up(as_html),
    "literal.csv": marked_up(lambda text: text.replace("\n", r"\r\n")),
    "hl7.csv": marked_up(lambda text: text.replace("\n", "\\.br\\")),
    "excel.csv": marked_up(lambda text: text.replace("\n", "_x000D_\n")),
    "notes.xlsx": lambda notes, path: notes.to_excel(path, index=False),
    "export.txt": lambda notes, path: notes.to_csv(path, sep="\t", index=False),
    "export.psv": lambda notes, path: notes.to_csv(path, sep="|", index=False),
    "texts.zip": zip_of_texts,
    "tables.zip": zip_of_tables,
    "fhir": fhir,
}


@pytest.mark.parametrize("name", FORMS)
def test_a_form_gives_the_clean_files_vectors(name, forty, least_cosine, build, tmp_path):
    FORMS[name](forty[0], path := tmp_path / name)
    corpus = build("fhir" if name == "fhir" else "notes", path)
    assert least_cosine(path) > 0.995 < least_cosine(corpus)
    with_lines = int(forty[0]["text"].str.contains("\n").sum())
    converted = {"rtf": 40, "split-rtf": 40, "html": 40, "fhir": 26} | dict.fromkeys(
        ["literal", "hl7", "excel"], with_lines
    )
    assert sum(corpus.manifest.converted.values()) == converted.get(path.stem, 0)
    assert not list(corpus.folder.glob("*.unpacked"))


def test_fit_reads_a_file_and_a_list_as_a_build_does(forty, least_cosine, build, tmp_path):
    FORMS["html.csv"](forty[0], path := tmp_path / "html.csv")
    caue_ehr.fit(path, dimensions=8, epochs=0).save(tmp_path / "run", corpus=tmp_path / "corpus")
    assert (
        json.loads((tmp_path / "corpus" / "manifest.json").read_text())["fingerprint"]
        == build("notes", path).fingerprint
    )
    assert least_cosine(list(map(as_rtf, forty[0]["text"]))) > 0.995
