"""Reviews that a release wrote: by the command in three rounds, and by the explorer. Half of the listed are cases."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import caue_ehr
from caue_ehr.cohorts.population import Population
from caue_ehr.cohorts.studies import Studies
from caue_ehr.config.build import BuildConfig
from caue_ehr.embed.note_files import read_notes
from caue_ehr.etl.local_build import build_here
from caue_ehr.ingest.memory_notes import memory_rows

SAMPLES = Path(__file__).parent / "v2" / "review"


@pytest.fixture(scope="module")
def corpus(caue_home, tmp_path_factory):
    folder, config = tmp_path_factory.mktemp("corpus"), BuildConfig()
    build_here(memory_rows(pd.read_csv(SAMPLES / "notes.csv", dtype=str), config), "notes", config, folder)
    return folder


@pytest.fixture(params=["rounds", "explorer"])
def path(request):
    return SAMPLES / f"{request.param}.csv"


def written(table):
    columns = [name for name in ("verdict", "comment") if name in table]
    return table.dropna(subset="verdict").set_index("patient_id")[columns].fillna("").to_dict("index")


def members(path):
    table = pd.read_csv(path, dtype=str)
    return sorted(table["patient_id"][table["verdict"].fillna(table["meets_criteria"]) == "yes"])


def test_it_opens_whole_and_gives_no_estimate_from_the_likeliest(corpus, path, tmp_path):
    found, stored = caue_ehr.cohort(corpus, seeds=path), pd.read_csv(path, dtype=str)
    assert found.patient_ids == members(path)
    assert written(found.to_pandas()) == written(stored)
    assert found.precision.rejected >= 14 and found.precision.value is None
    shutil.copy(path, tmp_path)
    study = Studies(Population.open(corpus), tmp_path).of_criteria("asthma")
    assert (study.path.name, written(study.table.to_pandas())) == (path.name, written(stored))


@pytest.mark.parametrize("zone", ["", "Z"])
def test_the_note_at_whose_midnight_a_patient_entered_is_kept(corpus, path, zone, tmp_path):
    (tmp_path / "notes.csv").write_text((SAMPLES / "notes.csv").read_text().replace(":00,", f":00{zone},"))
    caue_ehr.cohort(corpus, seeds=path).save(tmp_path / "next.csv")
    for cohort in (path, tmp_path / "next.csv"):
        notes = read_notes(tmp_path / "notes.csv", BuildConfig(), cohort).notes
        assert notes["patient_id"].to_pylist() == members(path)
        assert all(text.startswith("Asthma") for text in notes["text"].to_pylist())
