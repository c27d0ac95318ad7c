"""Thirty criteria of a trial, beside one question of three terms.

    python -m benchmarks.screen --corpus DIR

Build the corpus from `benchmarks.long_tails`. Each time is the median of the turns, and starts from the folder's
name. "Answers" reads the protocol and judges every patient, as "list" does for the question. "Files" also fetches the
sentences and writes them: of every patient, and of the question's cohort.
"""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import median

import caue_ehr
from benchmarks.question import WHERE
from benchmarks.search import seconds
from caue_ehr.concepts import tagger

PROTOCOL = """
Inclusion criteria:
1. Age 18 to 85 years
2. Atrial fibrillation or atrial flutter
3. Hypertension or diabetes mellitus
4. Currently taking an anticoagulant
5. Hemoglobin >= 10 g/dL
6. Platelets >= 100,000/uL
7. Creatinine clearance > 30 mL/min
8. Body mass index between 18 and 40 kg/m2
9. ECOG performance status of 0 or 1
10. No history of intracranial hemorrhage
Exclusion criteria:
11. Pregnant or breastfeeding
12. Stroke or TIA within the past 6 months
13. Myocardial infarction within 3 months
14. Uncontrolled hypertension
15. Mitral stenosis
16. Left ventricular ejection fraction < 30%
17. History of gastrointestinal bleeding
18. Active cancer
19. Known HIV, hepatitis B or hepatitis C infection
20. ALT or AST > 3 x ULN
21. Total bilirubin > 2 mg/dL
22. End-stage renal disease or on dialysis
23. Allergy to warfarin or heparin
24. Current use of clopidogrel or ticagrelor
25. History of alcohol or drug abuse
26. Dementia
27. Major surgery within 30 days
28. Liver cirrhosis
29. Systolic blood pressure < 90 mmHg
30. History of epilepsy
"""


def measure(corpus: Path, turns: int = 3) -> dict[str, float]:
    def turn() -> list[float]:
        with tempfile.TemporaryDirectory() as scratch:
            times = []
            for work in (
                lambda: caue_ehr.cohort(corpus, WHERE).patient_ids,
                lambda: caue_ehr.screen(corpus, PROTOCOL).patient_ids,
                lambda: caue_ehr.cohort(corpus, WHERE).save(Path(scratch, "cohort.xlsx")),
                lambda: caue_ehr.screen(corpus, PROTOCOL).save(Path(scratch, "screening")),
            ):
                tagger._load.cache_clear()
                times.append(seconds(work))
            return times

    read = sum(not criterion.unread for criterion in caue_ehr.screen(corpus, PROTOCOL).criteria)
    listed, answers, file, files = map(median, zip(*(turn() for _ in range(turns)), strict=True))
    return {
        "criteria_read": read,
        "list_seconds": listed,
        "answers_seconds": answers,
        "answers_to_list": answers / listed,
        "file_seconds": file,
        "files_seconds": files,
        "files_to_file": files / file,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--corpus", type=Path, required=True)
    parser.add_argument("--turns", type=int, default=3)
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))
