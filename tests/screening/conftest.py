import pandas as pd
import pytest

from caue_ehr.config.build import BuildConfig
from caue_ehr.etl.local_build import build_here
from caue_ehr.ingest.memory_notes import memory_rows

CHARTS = [
    ("1", "2020-01-05", "Type 2 diabetes. Creatinine 2.6 mg/dL.", 70, "F"),
    ("1", "2020-06-05", "Type 2 diabetes. Creatinine 1.0 mg/dL.", 70, "F"),
    ("1", "2021-06-05", "Type 2 diabetes. Creatinine 0.9 mg/dL.", 71, "F"),
    ("2", "2020-02-01", "Has type 2 diabetes and hypertension.", 55, "M"),
    ("3", "2020-02-02", "Type 2 diabetes. Uncontrolled hypertension. Creatinine 1.1 mg/dL.", 64, "M"),
    ("4", "2020-02-03", "Mother has type 2 diabetes. Admitted with an acute stroke. Creatinine 3 mg/dL.", 15, "F"),
]


@pytest.fixture(scope="session")
def charts(caue_home, tmp_path_factory):
    notes = pd.DataFrame(CHARTS, columns=["patient_id", "time", "text", "age", "sex"])
    folder, config = tmp_path_factory.mktemp("charts"), BuildConfig(shard_megabytes=0.0001)
    build_here(memory_rows(notes, config), "notes", config, folder)
    return folder
