import csv
import gzip

import pytest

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
