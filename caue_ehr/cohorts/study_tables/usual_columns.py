"""The columns of a Table 1 that nobody asked for by name."""

from contextlib import suppress

import pyarrow.compute as pc

from caue_ehr.cohorts.study_tables.cells import YES, CellReader, Cells
from caue_ehr.cohorts.study_tables.variables import read_variable
from caue_ehr.criteria.questions import Questions
from caue_ehr.errors import CaueError

USUAL = {
    "person": "age, sex, current smoker, former smoker",
    "conditions": "hypertension, diabetes, hyperlipidemia, obesity, coronary artery disease, myocardial infarction, "
    "heart failure, atrial fibrillation, stroke, peripheral vascular disease, chronic kidney disease, COPD, asthma, "
    "cirrhosis, cancer, anemia, hypothyroidism, depression, dementia",
    "drugs": "ACE inhibitor, angiotensin receptor blocker, beta blocker, calcium channel blocker, diuretic, statin, "
    "antiplatelet, anticoagulant, insulin, metformin, proton pump inhibitor, corticosteroid, opioid, antidepressant",
    "values": "body mass index, systolic blood pressure, diastolic blood pressure, heart rate, ejection fraction, "
    "creatinine, hemoglobin, HbA1c, LDL cholesterol",
}
LEAST_SHARE = {"truth": 0.05, "amount": 0.2}
"""Of the patients, who must have the thing or the value."""


def usual_columns(questions: Questions, reader: CellReader) -> list[Cells]:
    """Those that the vocabulary knows and that enough of the patients have at their index time."""
    variables = []
    for group, names in USUAL.items():
        for name in names.split(", ") if group != "values" or questions.corpus.manifest.facts else ():
            with suppress(CaueError):
                variables.append(read_variable(name + "[last]" * (group == "values"), questions.lookup))
    return [own for own in reader.baselines(variables) if _is_common(own)]


def _is_common(cells: Cells) -> bool:
    having = len(
        cells.values.filter(pc.equal(cells.values, YES)) if cells.kind == "truth" else cells.values.drop_null()
    )
    return having > 0 and having >= LEAST_SHARE.get(cells.kind, 0) * len(cells.values)
