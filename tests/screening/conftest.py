import pandas as pd
import pytest

CHARTS = [
    ("1", "2020-01-05", "Type 2 diabetes. Creatinine 2.6 mg/dL.", 70, "F"),
    ("1", "2020-06-05", "Type 2 diabetes. Creatinine 1.0 mg/dL.", 70, "F"),
    ("1", "2021-06-05", "Type 2 diabetes. Creatinine 0.9 mg/dL.", 71, "F"),
    ("2", "2020-02-01", "Has type 2 diabetes and hypertension.", 55, "M"),
    ("3", "2020-02-02", "Type 2 diabetes. Uncontrolled hypertension. Creatinine 1.1 mg/dL.", 64, "M"),
    ("4", "2020-02-03", "Mother has type 2 diabetes. Admitted with an acute stroke. Creatinine 3 mg/dL.", 15, "F"),
]


@pytest.fixture(scope="session")
def charts(build):
    return build(pd.DataFrame(CHARTS, columns=["patient_id", "time", "text", "age", "sex"]), 0.0001)
