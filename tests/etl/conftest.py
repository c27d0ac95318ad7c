import csv
import gzip
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from sklearn.preprocessing import normalize

import caue_ehr
from caue_ehr.config.build import BuildConfig
from caue_ehr.config.load import with_values
from caue_ehr.corpus.reader import Corpus
from caue_ehr.etl.build_job import build_corpus
from caue_ehr.etl.session import spark_session


@pytest.fixture(scope="session")
def spark(caue_home):
    with spark_session() as session:
        yield session


@pytest.fixture(scope="session")
def build(spark, tmp_path_factory):
    """Builds a corpus in the one Spark session, with settings under dotted keys."""

    def corpus(source, path=None, settings=None, **files):
        folder = tmp_path_factory.mktemp("built") / "a corpus [1]"
        build_corpus(source, path, folder, with_values(BuildConfig(), settings or {}), **files)
        return Corpus(folder)

    return corpus


@pytest.fixture(scope="session")
def csv_rows():
    """A table by the standard library alone, with headers in lower case."""

    def rows(path):
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", newline="", encoding="utf-8") as file:
            return [{name.lower(): cell for name, cell in row.items()} for row in csv.DictReader(file)]

    return rows


@pytest.fixture(scope="session")
def ahrq(open_data):
    """One of AHRQ's files as {code: category}, read without the product."""

    def categories(name):
        path = open_data / "ccs" / name
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
            pairs = [[cell.strip("' ") for cell in line.split(",")[:2]] for line in file if line.startswith("'")]
        return {code: category for code, category in pairs[1:] if code}

    return categories


@pytest.fixture(scope="session")
def forty(open_data):
    """Forty MTSamples notes, and a model fitted on 200."""
    notes = pd.read_csv(open_data / "mtsamples" / "notes.csv.gz", dtype=str)[::6][:200]
    return notes[::5].sort_values("patient_id").reset_index(drop=True), caue_ehr.fit(notes, dimensions=64, epochs=0)


@pytest.fixture(scope="session")
def least_cosine(forty):
    """Between the clean notes' vectors and those of a corpus or of files."""
    notes, model = forty

    def cosine(other):
        if isinstance(other, Corpus):
            other = other.notes_of(list(notes["patient_id"])).notes.select(["patient_id", "text"]).to_pandas()
        return float((normalize(model.embed(notes)) * normalize(model.embed(other))).sum(axis=1).min())

    return cosine


@pytest.fixture(scope="session")
def postgres():
    """A server of our own on loopback: its port, the user's password, the driver, and a function that runs SQL."""
    programs, driver = (
        max(Path("/usr/lib/postgresql").glob("*/bin"), default=None),
        Path("/usr/share/java/postgresql.jar"),
    )
    if not (programs and driver.exists()):
        pytest.skip("PostgreSQL or its JDBC driver is not installed; `make test-slow` installs Debian's")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    password, user = "zebrawood-secret", "postgres" if os.getuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments, **options):
            subprocess.run(
                [programs / program, *arguments],
                user=user,
                cwd=folder,
                check=True,
                text=True,
                stdout=subprocess.DEVNULL,
                **options,
            )

        def sql(statement, rows=None):
            run(
                "psql",
                "-h",
                "127.0.0.1",
                "-p",
                str(port),
                "-c",
                statement,
                "postgres",
                "reader",
                input=rows,
                env={"PGPASSWORD": password},
            )

        Path(folder, "password").write_text(password)
        if user:
            shutil.chown(folder, user)
        run(
            "initdb",
            "-D",
            "data",
            "-U",
            "reader",
            "--pwfile",
            "password",
            "--auth",
            "scram-sha-256",
            "-E",
            "UTF8",
            "--no-sync",
        )
        options = f"-h 127.0.0.1 -p {port} -k '' -c log_statement=all"
        run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "--wait", "start")
        try:
            yield SimpleNamespace(port=port, password=password, driver=driver, sql=sql, log=Path(folder, "log"))
        finally:
            run("pg_ctl", "-D", "data", "-m", "immediate", "stop")
