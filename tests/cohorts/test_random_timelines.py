"""Every operator on random records, against SQL on the events that the notes were written from."""

import random
from datetime import date, timedelta

import duckdb
import pandas as pd
import pytest

import caue_ehr
from caue_ehr.corpus.reader import Corpus
from caue_ehr.criteria.questions import Questions
from caue_ehr.criteria.syntax import judged_at

PATIENTS, START, DAY = 150, date(2018, 1, 1), date(2019, 6, 1)
FAILED, UNKNOWN, MET = range(3)


def sentence(rng, day):
    """Its words, and the thing, its status, the day on which it happened and its amount."""
    earlier, value = day - timedelta(rng.randrange(1, 400)), rng.randrange(6, 30) / 10
    dose, times = rng.choice([5, 10, 20]), rng.choice([1, 2])
    return rng.choice(
        [
            ("Has a stroke.", "stroke", "had", day, None),
            (f"Stroke on {earlier}.", "stroke", "had", earlier, None),
            ("History of stroke.", "stroke", "had", None, None),
            ("No stroke.", "stroke", "denied", day, None),
            ("Has gout.", "gout", "had", day, None),
            ("Her mother had gout.", "gout", "family", day, None),
            ("Takes warfarin.", "warfarin", "takes", day, None),
            ("Warfarin was stopped.", "warfarin", "stopped", None, None),
            ("Amoxicillin 500 mg TID for 10 days.", "amoxicillin", "takes", day, None),
            (f"Lisinopril {dose} mg {['daily', 'BID'][times - 1]}.", "lisinopril", "takes", day, dose * times),
            (f"Creatinine {value} mg/dL.", "creatinine", "had", day, value),
            (f"Creatinine {(value + 0.03) * 88.4:.0f} umol/L.", "creatinine", "had", day, value + 0.03),
            ("She takes no medications.", "list", "had", day, None),
        ]
    )


@pytest.fixture(scope="module")
def records():
    rng, notes, events = random.Random(0), [], []
    for patient in map("p{}".format, range(PATIENTS)):
        born, day = date(1950, 1, 1) + timedelta(rng.randrange(3000)), START
        for _ in range(rng.randint(1, 9)):
            day += timedelta(rng.choice([1, 5, 10, 11, 30, 31, 90, 183, 184, 549]))
            said = {own[1]: own for own in (sentence(rng, day) for _ in range(3))}.values()
            notes.append((patient, str(day), "\n\n".join(own[0] for own in said), str(born)))
            events += [(patient, day, *own[1:]) for own in said]
    notes = pd.DataFrame(notes, columns=["patient_id", "time", "text", "birth"])
    return notes, pd.DataFrame(events, columns=["patient", "known", "thing", "status", "happened", "amount"])


@pytest.fixture(scope="module")
def folder(build, records):
    return build(records[0], megabytes=0.015)


@pytest.fixture(scope="module")
def questions(folder):
    return Questions(Corpus(folder))


HAD, ITS_DAY = "e.status = 'had'", "coalesce(happened, known)"


def among(thing, condition="true", name="e"):
    known = f"{name}.patient = m.patient AND {name}.known <= t"
    return f"FROM events {name} WHERE {known} AND {name}.thing = '{thing}' AND {condition}"


def holds(thing, condition="e.status = 'had'"):
    return f"({MET} * EXISTS (SELECT 1 {among(thing, condition)})::int)"


def taken(drug, days, condition="true"):
    later = f"x.known > e.known AND (x.thing = 'list' OR x.thing = '{drug}')"
    ended = f"EXISTS (SELECT 1 FROM events x WHERE x.patient = e.patient AND x.known <= t AND {later})"
    return holds(drug, f"e.status = 'takes' AND t - e.known <= {days} AND NOT {ended} AND {condition}")


def value(aggregate, comparison, condition="true"):
    return f"coalesce((SELECT {MET} * ({aggregate} {comparison})::int {among('creatinine', condition)}), {UNKNOWN})"


def linked(one, other, condition):
    partner = f"EXISTS (SELECT 1 {among(other, f'''o.status = 'had' AND {condition}''', 'o')})"
    return holds(one, f"e.status = 'had' AND {partner}")


GOUT, STROKE, WARFARIN = holds("gout"), holds("stroke"), taken("warfarin", 548)
AGE = "date_sub('year', born, t)"
FIRST_GOUT = f"(SELECT min(g.happened) {among('gout', '''g.status = 'had' ''', 'g')})"
SQL = {
    "gout": GOUT,
    "family history of gout": holds("gout", "e.status = 'family'"),
    "stroke[denied]": holds("stroke", "e.status = 'denied'"),
    "warfarin": WARFARIN,
    "warfarin[had]": holds("warfarin", "true"),
    "amoxicillin": taken("amoxicillin", 10),
    "gout and not warfarin": f"least({GOUT}, {MET} - {WARFARIN})",
    "stroke or warfarin": f"greatest({STROKE}, {WARFARIN})",
    "at least 2 of (gout, stroke, warfarin)": f"{MET} * ({GOUT} + {STROKE} + {WARFARIN} >= {2 * MET})::int",
    "gout and age between 62 and 65": f"least({GOUT}, {MET} * ({AGE} BETWEEN 62 AND 65)::int)",
    "observed >= 1 year": f"{MET} * (t - first_seen >= 365)::int",
    "stroke within 6 months": holds("stroke", "e.status = 'had' AND t - e.happened <= 183"),
    "gout and no stroke within 30 days": f"least({GOUT}, {MET} - {holds('stroke', HAD + ' AND t - e.happened <= 30')})",
    "gout more than 90 days ago": holds("gout", "e.status = 'had' AND t - e.happened > 90"),
    "stroke[from 2018-03-01, until 2018-12-31]": holds(
        "stroke", "e.status = 'had' AND e.happened BETWEEN '2018-03-01' AND '2018-12-31'"
    ),
    "stroke[noted] within 30 days": holds("stroke", "e.status = 'had' AND t - e.known <= 30"),
    "gout[first] within 90 days": f"{MET} * coalesce(t - {FIRST_GOUT} <= 90, false)::int",
    "gout[2 notes]": f"(SELECT {MET} * (count(*) >= 2)::int {among('gout', HAD)})",
    "stroke on 2 distinct days": f"(SELECT {MET} * (count(DISTINCT {ITS_DAY}) >= 2)::int {among('stroke', HAD)})",
    "creatinine > 2.05 mg/dL": value("max(amount)", "> 2.05"),
    "not creatinine > 181 umol/L": f"{MET} - {value('max(amount)', '> 2.05')}",
    "creatinine[last] > 1.55": value("arg_max(amount, known)", "> 1.55"),
    "creatinine[first] < 1.55": value("arg_min(amount, known)", "< 1.55"),
    "creatinine[lowest] between 0.95 and 1.95": value("min(amount)", "BETWEEN 0.95 AND 1.95"),
    "creatinine[highest] < 1.95 within 31 days": value("max(amount)", "< 1.95", "t - known <= 31"),
    "lisinopril >= 20 mg/day": taken("lisinopril", 548, "e.amount >= 20"),
    "stroke after gout": linked("stroke", "gout", "e.happened > o.happened"),
    "stroke before gout": linked("stroke", "gout", "coalesce(e.happened, e.known - 1) < o.happened"),
    "stroke within 30 days after gout": linked("stroke", "gout", "e.happened - o.happened BETWEEN 1 AND 30"),
    "stroke within 10 days of gout": linked("stroke", "gout", "abs(e.happened - o.happened) <= 10"),
    "stroke within 90 days before gout[first]": holds(
        "stroke", f"e.status = 'had' AND {FIRST_GOUT} - e.happened BETWEEN 1 AND 90"
    ),
    "(gout and stroke) in one visit": linked("stroke", "gout", "e.known = o.known"),
}


@pytest.fixture(scope="module")
def database(records):
    database = duckdb.connect()
    database.register("all_notes", records[0]).register("all_events", records[1])
    database.sql(
        """CREATE TABLE events AS SELECT * REPLACE (known::date AS known, happened::date AS happened) FROM all_events;
        CREATE TABLE visits AS SELECT patient_id AS patient, time::date AS day, birth::date AS born,
            min(day) OVER own AS first_seen, max(day) OVER own AS last_seen
        FROM all_notes WINDOW own AS (PARTITION BY patient_id)"""
    )
    return database


@pytest.mark.parametrize("where", SQL)
def test_an_answer_agrees_with_sql(questions, database, where):
    moments = {
        "last": "SELECT *, day AS t FROM visits WHERE day = last_seen",
        "first": "SELECT *, day AS t FROM visits",
        str(DAY): f"SELECT *, '{DAY}'::date AS t FROM visits WHERE day = first_seen AND day <= t",
    }
    for at, own in moments.items():
        expected = database.sql(
            f"SELECT patient, min(t) FROM ({own}) m WHERE {SQL[where]} = {MET} GROUP BY ALL"
        ).fetchall()
        answer = questions.answer(judged_at(where, at))
        ids, times = (own.filter(answer.met).to_pylist() for own in (questions.scan.patient_ids, answer.times))
        assert dict(zip(ids, (time.date() for time in times), strict=True)) == dict(expected), at
        assert 0 < len(expected) < PATIENTS


@pytest.mark.parametrize(
    "where",
    [
        "gout and not stroke and age >= 62 at first",
        "warfarin and creatinine[last] > 1.5 and not stroke within 6 months at first",
        "stroke within 90 days after gout[first] or lisinopril >= 20 mg/day at first",
        f"at least 2 of (gout[2 notes], amoxicillin within 1 year, creatinine[highest] < 2) at {DAY}",
    ],
)
def test_deleting_what_came_after_its_index_time_leaves_a_row_as_it_was(build, records, where):
    notes, rows = records[0].assign(note_id=records[0].index), []
    for _ in range(2):
        rows.append(caue_ehr.cohort(build(notes, megabytes=1), where).to_pandas().set_index("patient_id").sort_index())
        until = notes["patient_id"].map(rows[0]["index_time"].str[:10])
        later, notes = notes[notes["time"] > until], notes[notes["time"] <= until]
        assert len(rows) > 1 or len(later) > 10
    pd.testing.assert_frame_equal(*rows)
