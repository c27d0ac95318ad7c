"""The columns that a list of patients may have, and which of the others could hold verdicts."""

import re

import pyarrow as pa

from caue_ehr.ingest.headers import OTHER, Column

FORMAT_VERSION = 2
"""Of a review's file. The first had no column to say so."""

VERDICT = Column("verdict", required=False)
MEETS = Column("meets_criteria", required=False)
IN_COHORT = Column("in_cohort", required=False)
CRITERIA = Column("criteria", required=False)
READ_AGAIN = Column("read_again", required=False)
NOTE_TIME = Column("time_of_note", required=False)
HISTORY = Column("verdict_history", required=False)
VERSION = Column("review_format", required=False)
REVIEW_COLUMNS = (VERDICT, MEETS, IN_COHORT, CRITERIA, READ_AGAIN, NOTE_TIME, HISTORY, VERSION)

DOUBTFUL = "doubtful_reading"
COHORT_ID = Column("cohort_definition_id", required=False)

FACTS = re.compile(
    r"(patient|subject|person|hadm|visit|visitoccurrence)?id|index(time|datetime|date)|cohort(start|end)date"
    r"|lookback(days)?|age|sex|subgroup(name)?|closeness|unnamed0|indexlevel0"
)
"""Headers, as `plain_header` spells them, that never say who belongs. The last two are pandas' row numbers."""
WRITTEN_ANEW = re.compile(
    rf"rank|similarity|score|query_lacks|query_unknown|age|sex|last_note_time|{DOUBTFUL}|reason\d+_\w+"
    r"|\w+_(sentence|mention_status|read_amount|note_id|note_time)"
)
"""The evidence in a review or a search's results, which the next round does not take over."""
NAMES_VERDICTS = re.compile("verdict|decision|judge?ment|adjudicat")
NAMES_REMARKS = re.compile("comment|note|remark")


def further_columns(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    """Those that the layout does not name, by their headers. A spreadsheet's empty columns without one are left out."""
    further = {name.strip(OTHER): table[name] for name in table.column_names if name.startswith(OTHER)}
    return {name: own for name, own in further.items() if own.null_count < len(own) or not name.startswith("Unnamed: ")}


def users_columns(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    """The further columns whose meaning is unknown."""
    further = further_columns(table)
    is_ours = VERDICT.name in table.column_names or {"rank", "similarity"} <= further.keys()
    return {
        header: column
        for header, column in further.items()
        if not (FACTS.fullmatch(plain_header(header)) or (is_ours and WRITTEN_ANEW.fullmatch(header)))
    }


def plain_header(header: str) -> str:
    return re.sub(r"[\W_]+", "", header.casefold())
