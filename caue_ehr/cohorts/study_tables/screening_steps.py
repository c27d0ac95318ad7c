"""The criteria of a workbook from `caue screen`, as steps of the attrition."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv as csv

from caue_ehr.criteria.moments import FAILED, MET, UNKNOWN
from caue_ehr.ingest.review_columns import further_columns
from caue_ehr.search.query_files import PatientList
from caue_ehr.text.pieces import Ints

_HEADER = re.compile(r"(inclusion|exclusion) (\d+)(?:: .*)?", re.DOTALL)


def screening_steps(listed: PatientList, workbook: Path, patients: int) -> dict[str, Ints]:
    """For each criterion that was read, whether each patient passes it. Empty for any other list.

    The workbook leaves out most who are ruled out, so the answers come from the file that was written beside it.
    """
    headers = {int(own[2]): own for name in further_columns(listed.table) if (own := _HEADER.fullmatch(name))}
    if not headers:
        return {}
    try:
        answers = csv.read_csv(
            workbook.with_name("answers.csv"),
            parse_options=csv.ParseOptions(newlines_in_values=True),
            convert_options=csv.ConvertOptions(include_columns=["criterion", "answer"]),
        )
    except (OSError, pa.ArrowException):
        return {}
    if not np.array_equal(answers["criterion"], np.tile(sorted(headers), patients)):
        return {}
    steps = {}
    for place, (_, header) in enumerate(sorted(headers.items())):
        words = answers["answer"].take(np.arange(place, len(answers), len(headers))).to_numpy()
        truth = np.select([words == "met", words == "not met"], [MET, FAILED], UNKNOWN)
        if not np.all(words == "unread"):
            steps["not " * (header[1] == "exclusion") + header[0]] = truth if header[1] == "inclusion" else MET - truth
    is_eligible = np.all([own == MET for own in steps.values()], axis=0)
    return steps if np.sum(is_eligible) == sum(listed.meets) else {}
