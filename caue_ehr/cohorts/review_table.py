"""A review as the table that a reviewer fills in."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.cohorts.review import Review
from caue_ehr.criteria.quotes import best_quotes
from caue_ehr.features.ragged import Floats, Ints
from caue_ehr.ingest.review_columns import CRITERIA, DOUBTFUL, MEETS, NOTE_TIME, VERDICT
from caue_ehr.ingest.values import TIME, cells
from caue_ehr.ingest.verdicts import note_times
from caue_ehr.search.query_files import question_of
from caue_ehr.search.result_files import carried_on


def review_table(review: Review, beyond: int) -> pa.Table:
    """Those who wait, in the order to read them, and then those with a verdict. `as_review_file` completes it."""
    scores, earlier = review.scores(), review.earlier
    rows = np.concatenate([review.waiting(scores, beyond), np.array(list(review.verdicts), np.int64)])
    table = patient_rows(review, rows, scores)
    if earlier is None:
        return table
    if question_of(earlier.criteria) == question_of(review.answer.criteria if review.answer else None):
        places = earlier.rows_of(table["patient_id"])  # The reviewer may have corrected a time.
        written = cells(earlier.table, "index_time").take(places)
        for name, times in (("index_time", written), (NOTE_TIME.name, note_times(earlier.table).take(places))):
            table = table.set_column(
                table.column_names.index(name), name, pc.if_else(written.is_valid(), times, table[name])
            )
    return carried_on(table, earlier, every_row=False)


def patient_rows(review: Review, rows: Ints, scores: Floats | None = None) -> pa.Table:
    answer, patients = review.answer, review.population.corpus.patients.take(rows)
    columns = {
        "patient_id": patients["patient_id"],
        "subject_id": patients["subject_id"],
        "index_time": times_as_text(index_times(review, rows)),
        VERDICT.name: pa.array([review.verdicts.get(row) for row in rows.tolist()], pa.string()),
        MEETS.name: pc.if_else(review.listed[rows], "yes", "no"),
    }
    if answer:
        quotes = best_quotes(answer.term_findings, review.population.questions.scan, rows)
        for term, finding, own in zip(answer.terms, answer.term_findings, quotes, strict=True):
            name = "not_" * finding.is_excluding + (re.sub(r"\W+", "_", term.written.lower()).strip("_")[:60] or "term")
            while f"{name}_sentence" in columns:
                name += "_again"
            fields = {"sentence": "sentence", "mention_status": "status", "note_id": "note_id"}
            for ending, field in (fields | ({"read_amount": "amount"} if term.unit else {})).items():
                columns[f"{name}_{ending}"] = pa.array([quote and getattr(quote, field) for quote in own], pa.string())
            columns[f"{name}_note_time"] = times_as_text(pa.array([quote and quote.time for quote in own], TIME))
        if (is_doubtful := answer.is_doubtful[rows]).any():
            columns[DOUBTFUL] = pc.if_else(is_doubtful, "yes", None)
    if scores is not None:
        columns["score"] = pa.array(scores[rows], pa.float64())
    columns[CRITERIA.name] = pa.repeat(pa.scalar(answer and answer.criteria, pa.string()), len(rows))
    # The corpus's own index time keeps out a note of that very time, and so must a build from this file.
    is_own = pc.equal(times_as_text(patients["index_time"]), columns["index_time"]).fill_null(False)
    return pa.table(columns | {NOTE_TIME.name: pc.if_else(is_own, None, columns["index_time"])})


def index_times(review: Review, rows: Ints) -> pa.Array:
    """When each is judged. Without criteria, that is at the last note."""
    last = review.population.corpus.patients["last_note_time"].combine_chunks()
    return (review.answer.times if review.answer else last).take(rows)


def times_as_text(times: pa.Array) -> pa.Array:
    """With its "T", a time stays text in Excel, which would otherwise drop the seconds and with them the last note."""
    return pc.replace_substring_regex(pc.replace_substring(times.cast(pa.string()), " ", "T"), r"\.0+$", "")
