"""`caue embed` on much text, without a running cluster."""

import os
import sys

import joblib
import pytest

SCRIPT = """
import os, pathlib, sys
from caue_ehr.embed import bulk
from caue_ehr.embed.saved_model import SavedModel
from caue_ehr.jobs.embed_job import PARTS_WORTH_A_START, EmbeddingMap

model, notes, used = SavedModel.load(pathlib.Path(sys.argv[1])), pathlib.Path(sys.argv[2]), set()
assert set(EmbeddingMap(model)(lambda _: os.getpid(), range(PARTS_WORTH_A_START - 1))) == {os.getpid()}

def watched(function, parts):
    for process, result in EmbeddingMap(model)(lambda part: (os.getpid(), function(part)), parts):
        used.add(process)
        yield result

bulk.whole_patients.__defaults__ = ("patient_id", 500)
shared, alone = (bulk.embed_files(model, notes, model.build, None, own)[0] for own in (watched, map))
assert shared.patient_ids == alone.patient_ids and abs(shared.vectors - alone.vectors).max() < 1e-5
print("other processes:", len(used - {os.getpid()}))
"""


@pytest.mark.slow
@pytest.mark.skipif(joblib.cpu_count() < 2, reason="needs two cores")
def test_one_large_file_is_tagged_by_several_processes(
    start, train_here, ward_corpus, ward_notes, small_config, tmp_path
):
    rows = (f"{patient},{text}\n" for patient, (text,) in ward_notes.items())
    (tmp_path / "notes.csv").write_text("patient_id,text\n" + "".join(rows))
    run = train_here(ward_corpus, small_config("pooled"))
    job = start(sys.executable, "-c", SCRIPT, run, tmp_path / "notes.csv", env=os.environ | {"RAY_ADDRESS": "local"})
    job.finish()
    assert int(job.output.partition("other processes:")[2].split()[0]) >= 2
