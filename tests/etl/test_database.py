"""Notes from real databases: PostgreSQL and H2."""

import os
import re
import subprocess
from datetime import datetime
from pathlib import Path

import pytest

from caue_ehr.corpus.reader import Corpus

pytestmark = pytest.mark.slow

BERLIN = {"TZ": "Europe/Berlin"}
H2 = Path("/usr/share/java/h2.jar")
# Berlin's clocks skipped the hour of the second.
TIMES = """('a', 'cough', '2020-07-01 09:30:00', '2020-07-01 09:30:00-04'),
    ('b', 'fever', '2020-03-29 02:30:00', '2020-03-29 02:30:00+00'),
    ('c', 'gout', '2020-01-01 00:00:00', '2020-01-01 00:00:00+01'), ('d', 'rash', NULL, NULL)"""
TABLE = "CREATE TABLE timed (patient_id varchar, text varchar, plain timestamp, zoned timestamp with time zone)"
EXPECTED = {
    "plain": ["2020-07-01 09:30", "2020-03-29 02:30", "2020-01-01 23:59:59.999999"],
    "zoned": ["2020-07-01 13:30", "2020-03-29 02:30", "2020-01-01 22:59:59.999999"],
}


@pytest.fixture(scope="module")
def from_database(caue, postgres, forty):
    postgres.sql(
        "CREATE TABLE notes (patient_id text, text text, note_id serial, "
        "time timestamptz DEFAULT '2024-01-31 23:00-05', extra point)"
    )
    postgres.sql("COPY notes (patient_id, text) FROM STDIN CSV", forty[0].to_csv(index=False, header=False))

    def build(table, output, password=postgres.password, driver=("--driver", postgres.driver), options="", status=0):
        secrets = BERLIN | {"CAUE_DATABASE_USER": "reader", "CAUE_DATABASE_PASSWORD": password}
        address = f"jdbc:postgresql://127.0.0.1:{postgres.port}/postgres{options}"
        command = ["build", "--source=notes", "--input", address, "--table", table, *driver, "--output", output]
        done = caue(*command, status=status, env=os.environ | secrets)
        assert password not in done.stdout + done.stderr
        return done

    return build


def test_a_table_is_read_in_parallel_and_the_password_is_stored_nowhere(
    from_database, postgres, least_cosine, tmp_path
):
    from_database("notes", tmp_path / "corpus")
    corpus = Corpus(tmp_path / "corpus")
    assert least_cosine(corpus) > 0.995
    assert set(corpus.patients["last_note_time"].to_pylist()) == {datetime(2024, 2, 1, 4)}
    assert len(set(re.findall(r'WHERE \(?"note_id" [<>]', postgres.log.read_text()))) == 2
    assert not [
        path for path in tmp_path.rglob("*") if path.is_file() and postgres.password.encode() in path.read_bytes()
    ]


def test_a_query_is_read_and_not_stored(from_database, tmp_path):
    from_database(
        "SELECT note_id::numeric(20, 9) AS patient_id, text FROM notes WHERE note_id IN (7, 13);", tmp_path / "corpus"
    )
    assert Corpus(tmp_path / "corpus").patients["patient_id"].to_pylist() == ["13", "7"]
    assert "SELECT" not in (tmp_path / "corpus" / "manifest.json").read_text()


@pytest.mark.parametrize(
    ("table", "changes", "message"),
    [
        ("notes", {"password": "wrong-secret"}, "password authentication failed.*CAUE_DATABASE_PASSWORD"),
        ("notes", {"options": "?password=zebrawood-secret"}, "a password in the address"),
        ("notes", {"driver": ()}, "no driver.*--driver"),
        ("absent", {}, 'relation "absent" does not exist'),
        ("SELECT patient_id FROM notes", {}, 'no column "text"'),
        ("SELECT patient_id, text::int AS text FROM notes", {}, "invalid input syntax for type integer.$"),
    ],
)
def test_a_failure_is_one_line(from_database, tmp_path, table, changes, message):
    said = from_database(table, tmp_path / "corpus", status=1, **changes).stderr
    assert re.search(f"^Error: .*{message}", said.splitlines()[-1])
    assert "Traceback" not in said and not (tmp_path / "corpus").exists()


def check_times(folder, column):
    found = Corpus(folder).patients["last_note_time"].to_pylist()
    assert found == [*map(datetime.fromisoformat, EXPECTED[column]), None]


def test_postgresqls_times_stay_as_they_are_and_ranges_of_them_are_typed(from_database, postgres, tmp_path):
    postgres.sql(f"{TABLE}; INSERT INTO timed VALUES {TIMES}")
    for column in EXPECTED:
        from_database(f"SELECT patient_id, text, {column} AS time FROM timed", tmp_path / column)
        check_times(tmp_path / column, column)
    literals = set(re.findall(r""""time" (?:<|>=) (\w*) ?'""", postgres.log.read_text()))
    assert literals == {"TIMESTAMP"}  # Oracle refuses a bare string.


@pytest.mark.skipif(not H2.exists(), reason="H2 is not installed; `make test-slow` installs Debian's")
@pytest.mark.parametrize("column", EXPECTED)
def test_h2s_times_stay_as_they_are(caue, tmp_path, column):
    address, sql = f"jdbc:h2:{tmp_path}/h2/notes", f"{TABLE}; INSERT INTO timed VALUES {TIMES}"
    subprocess.run(["java", "-cp", H2, "org.h2.tools.Shell", "-url", address, "-sql", sql], check=True)
    options = ["--table=timed", "--driver", H2, f"--set=notes.columns.time={column}", "--output", tmp_path / "corpus"]
    caue("build", "--source=notes", "--input", address, *options, env=os.environ | BERLIN)
    check_times(tmp_path / "corpus", column)
