"""NOTE_NLP's offsets after additions, and from a corpus that stored no origins."""

import csv
from dataclasses import replace
from datetime import date
from itertools import count

import pandas as pd
import pyarrow.parquet as pq
import pytest

from caue_ehr.cohorts.exports.export import write_export
from caue_ehr.cohorts.population import Population
from caue_ehr.config.cohort_settings import ExportConfig
from caue_ehr.corpus.reader import Corpus
from caue_ehr.etl.build_job import build_corpus


@pytest.fixture
def saved(tmp_path):
    def save(name, texts):
        pd.DataFrame({"patient_id": 1, "note_id": texts.keys(), "text": texts.values()}).to_csv(tmp_path / name)
        return tmp_path / name

    return save


@pytest.fixture
def exported(tmp_path):
    """Each note's offset, and the summary."""
    numbers = count()

    def export(corpus):
        folder, config = tmp_path / f"export-{next(numbers)}", ExportConfig(undated=date(2024, 1, 1))
        done = write_export(Population.open(corpus.folder), None, None, None, folder, config)
        with (folder / "NOTE_NLP.csv").open(encoding="utf-8", newline="") as file:
            return {int(row["note_id"]): row["offset"] for row in csv.DictReader(file)}, str(done)

    return export


def add(corpus, path):
    build_corpus("notes", path, corpus.folder, corpus.manifest.settings, add=True)
    return Corpus(corpus.folder)


def as_version_2(corpus):
    for name in ("notes/*/*.parquet", "ledger/notes-*.parquet"):
        for path in corpus.folder.glob(name):
            pq.write_table(pq.ParquetFile(path).read().drop_columns("origins"), path, write_page_checksum=True)
    replace(corpus.manifest, format_version=2).write(corpus.folder)
    return Corpus(corpus.folder)


def test_a_note_that_takes_its_duplicates_place_has_its_own_offsets(build, saved, exported):
    corpus = build("notes", saved("old.csv", {1: "<p>Has gout.</p>", 2: "<p><b>Has</b> gout.</p>", 3: "<p>Asthma"}))
    assert exported(corpus)[0] == {1: "7", 3: "3"}
    corpus = add(corpus, saved("new.csv", {1: r"{\rtf1\b Has anemia.}", 3: "Asthma"}))
    assert exported(corpus)[0] == {1: "13", 2: "14", 3: "0"}


@pytest.mark.parametrize(("text", "offset"), [("Has gout.", "4"), ("<p>Has gout.</p>", "")])
def test_a_corpus_of_version_2_gives_no_offset_that_may_be_wrong(build, saved, exported, text, offset):
    corpus = as_version_2(build("notes", saved("old.csv", {1: text})))
    assert exported(corpus)[0] == {1: offset}
    offsets, summary = exported(add(corpus, saved("new.csv", {2: "<p>Has asthma.</p>"})))
    assert offsets == {1: offset, 2: "7"}
    assert ("no offset in 1 rows" in summary) == (not offset)
