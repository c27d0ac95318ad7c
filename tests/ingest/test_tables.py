import csv
import gzip
import io
import json
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from caue_ehr.errors import CaueError
from caue_ehr.ingest import table_reader
from caue_ehr.ingest.headers import Column, TableLayout
from caue_ehr.ingest.table_reader import read_stream, read_table
from caue_ehr.ingest.values import LINE

ROWS = [{"patient_id": "007", "text": 'A 2\\" cut, "clean";\r\ncafé.'}, {"patient_id": "12", "text": "胸痛"}]
QUOTED = '"A 2\\"" cut, ""clean"";\r\ncafé."'
CLEAN = f"patient_id,text\n007,{QUOTED}\n12,胸痛\n"
LAYOUT = TableLayout((Column("patient_id"), Column("text")))


@pytest.fixture
def read(tmp_path):
    def rows(content, name="notes.csv", columns=("patient_id", "text"), **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, columns, **options).drop_columns(LINE).to_pylist()

    return rows


SAVED = {
    "clean": CLEAN,
    "semicolons": f"patient_id;text\n007;{QUOTED}\n12;胸痛\n",
    "tabs": f"patient_id\ttext\n007\t{QUOTED}\n12\t胸痛",
    "byte-order mark and CRLF": f"\ufeffpatient_id,text\r\n007,{QUOTED}\r\n12,胸痛\r\n",
    "header case": CLEAN.replace("patient_id,text", "Patient ID,TEXT"),
    "other columns": f"ward,text,patient_id\nA,{QUOTED},007\nB,胸痛,12\n",
    "title rows": f"Export of 3 May, ward A\n\n{CLEAN}",
    "empty rows": f"patient_id,text\n,\n007,{QUOTED}\n\n12,胸痛\n,\n",
    "repeated header": f"patient_id,text\n007,{QUOTED}\npatient_id,text\n12,胸痛\n",
    "padded and float ids": f"patient_id,text\n 007\xa0,{QUOTED}\n12.0,胸痛\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, form):
    assert read(SAVED[form]) == ROWS


def test_gzip_json_lines_and_parquet_read_like_csv(read, tmp_path):
    assert read(gzip.compress(CLEAN.encode()), "notes.csv.gz") == ROWS
    assert read("".join(json.dumps(row) + "\n" for row in ROWS), "notes.jsonl") == ROWS
    pq.write_table(pa.Table.from_pylist(ROWS), tmp_path / "saved")
    assert read((tmp_path / "saved").read_bytes(), "notes.parquet") == ROWS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_an_error_until_it_is_named(read, encoding):
    content = "patient_id,text\n1,café\n".encode(encoding)
    with pytest.raises(CaueError, match=r"notes\.csv: not valid utf-8.*encoding="):
        read(content)
    assert read(content, encoding=encoding) == [{"patient_id": "1", "text": "café"}]


@pytest.mark.parametrize("header", ["", "id\tdiagnosis\n", "patient_id\tcode\n"])
def test_a_table_of_pairs_needs_no_header(read, header):
    columns = [Column("patient_id", ("patient_id", "id")), Column("label", ("label", "diagnosis"))]
    rows = read(f"{header}007\theart\xa0failure\n", columns=columns, header_optional=True)
    assert rows == [{"patient_id": "007", "label": "heart failure"}]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("n.csv", 'patient_id,text\n1,a\n2,"secret', "line 3: the file ends inside a quoted cell"),
        ("n.csv", "patient_id,text\n1,a secret, unquoted\n", "line 2: 3 cells where 2 are expected"),
        ("n.csv", 'patient_id,text\n1,"a \\"secret\\" word"\n', "line 2: a quote inside a quoted cell is not doubled"),
        ("n.csv", "patient_id,note\n1,secret\n", 'no column "text"; found patient_id, note'),
        ("n.csv", "17,secret\n", "found no header row"),
        ("n.csv", "patient_id,text,Text\n1,a,secret\n", 'two columns are named "text"'),
        ("n.csv", "patient_id,text\n1.2E+11,secret\n", "line 2: patient_id was rounded"),
        ("n.csv", "", "is empty"),
        ("n.csv.gz", gzip.compress(CLEAN.encode() * 50)[:-12], "damaged or cut off"),
        ("n.jsonl", '{"patient_id": 1, "text": "secret', "line 1: not one whole JSON object"),
        ("n.jsonl", "[" * 100_000, "line 1: not one whole JSON object"),
        ("n.parquet", "PAR1", "damaged or cut off"),
        ("n.xls", "PK", "Save it as CSV"),
    ],
    ids=range(13),
)
def test_a_broken_table_gets_a_message_without_its_content(read, name, content, message):
    with pytest.raises(CaueError, match=f"{name}: .*{message}") as raised:
        read(content, name)
    assert "secret" not in str(raised.value)


def test_the_limit_on_a_note_holds_in_every_format(read, tmp_path, monkeypatch):
    monkeypatch.setattr(table_reader, "MAX_CELL_CHARACTERS", 200_000)
    assert len(read(f"patient_id,text\n1,{'a' * 200_000}\n")) == 1
    row = {"patient_id": "1", "text": "a" * 200_001}
    pq.write_table(pa.Table.from_pylist([row]), tmp_path / "saved")
    forms = {
        "n.csv": f"patient_id,text\n1,{row['text']}\n",
        "n.jsonl": json.dumps(row),
        "long.jsonl": json.dumps(row | {"text": "a" * 999_999}),
        "n.parquet": (tmp_path / "saved").read_bytes(),
    }
    for name, content in forms.items():
        with pytest.raises(CaueError, match=r"line \d: .*longer than \d00,000 characters, the limit"):
            read(content, name)


@given(st.lists(st.text(), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_any_text_comes_back_exactly(texts, separator):
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows([("patient_id", "text"), *enumerate(texts)])
    (table,) = read_stream(io.BytesIO(file.getvalue().encode()), "n.csv", LAYOUT)
    assert table["text"].to_pylist() == texts


@given(st.lists(st.sampled_from(["patient_id", "text", *',;\t"\n\r\0{}[]:1 ', '"text"', '"patient_id"'])))
def test_any_mix_of_syntax_gives_the_columns_or_a_message(parts):
    for name, start in (("n.csv", ""), ("n.csv", "patient_id,text\n"), ("n.jsonl", '{"patient_id":1,"text":')):
        with suppress(CaueError):
            for table in read_stream(io.BytesIO((start + "".join(parts)).encode()), name, LAYOUT):
                assert table.column_names == ["patient_id", "text", LINE]
