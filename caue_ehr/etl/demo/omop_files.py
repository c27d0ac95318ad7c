"""A hospital's export in OMOP: years of notes per person, with templates, copied text and readmissions.

`cohort.csv` has one discharge for each person, `outcome.csv` whether a readmission followed within 30 days, and
`next-month.csv` the discharges of January 2024. Notes after a discharge give its outcome away.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import count
from pathlib import Path
from random import Random

from caue_ehr.config.build import DemoConfig
from caue_ehr.etl.demo.csv_files import csv_tables
from caue_ehr.etl.demo.prose import PHRASES, Writer, without_tags
from caue_ehr.etl.demo.synthetic_people import Episode, Person, new_episode, new_person

HEADERS = {
    "PERSON.csv": "person_id,gender_concept_id,year_of_birth,month_of_birth,day_of_birth,birth_datetime,"
    "race_concept_id,ethnicity_concept_id,care_site_id",
    "NOTE.csv": "note_id,person_id,note_date,note_datetime,note_type_concept_id,note_class_concept_id,note_title,"
    "note_text,encoding_concept_id,language_concept_id,provider_id,visit_occurrence_id,visit_detail_id,"
    "note_source_value",
    "labels.csv": "patient_id,code",
    "cohort.csv": "patient_id,index_time",
    "outcome.csv": "patient_id,outcome",
    "next-month.csv": "patient_id,index_time",
}
GENDER_CONCEPTS = {"F": 8532, "M": 8507}
NO_CONCEPT = dict.fromkeys(
    ["note_type_concept_id", "note_class_concept_id", "encoding_concept_id", "language_concept_id"], 0
)
FIRST_INDEX = datetime(2021, 1, 1)
NEXT_MONTH = datetime(2024, 1, 1)
NEW_EVERY, RETURNING_EVERY = 20, 15  # Which people are discharged next month


@dataclass
class History:
    """One person's visits, each a list of (time, title, text)."""

    random: Random
    person: Person
    strain: float
    """From 0 to 1: how hard life at home is. Discharge planning describes it, and readmission depends on it."""
    visits: list[list[tuple[datetime, str, str]]] = field(default_factory=list)
    codes: set[str] = field(default_factory=set)

    def admit(self, discharged: datetime, episode: Episode | None = None, readmitted: bool = False) -> Episode:
        """Each day's note repeats the last and adds to it."""
        if episode is None:
            episode = new_episode(self.random, self.person)
            episode = replace(episode, severity=max(episode.severity, self.strain))
        writer = Writer(self.random, episode)
        days = self.random.randint(1, 3)
        text = f"{writer.say('readmitted', 6)}\n" if readmitted else ""
        text += f"History: {writer.presentation(2)}\nPast Medical History:\n{writer.past_history()}\n"
        notes = [(discharged - timedelta(days), "Admission note", text)]
        for day in range(days - 1, 0, -1):
            text += f"Interval History: {writer.course(2)}\n"
            notes.append((discharged - timedelta(day), "Progress note", text))
        text += (
            f"Hospital Course: {writer.course(3)}\nDischarge Planning: {writer.outlook('at_risk', 'supported', 6)}\n"
        )
        self.visits.append([*notes, (discharged - timedelta(hours=1), "Discharge summary", text)])
        self.codes |= {condition.icd10[0] for condition in episode.coded}
        return episode

    def follow_up(self, discharged: datetime, episode: Episode) -> None:
        writer = Writer(self.random, episode)
        for days in (self.random.randrange(7, 30), self.random.randrange(35, 60)):
            self.visits.append([(discharged + timedelta(days), "Clinic note", f"{writer.say('recovered', 3)}\n")])


def write_omop(folder: Path, config: DemoConfig) -> None:
    random = Random(config.seed)
    note_ids, visit_ids = count(1), count(5_000_001)
    with csv_tables(folder, HEADERS) as tables:
        for person_id in range(1, config.patients + 1):
            history = History(random, new_person(random), strain=random.betavariate(0.3, 0.7))
            for name, row in _live(history, person_id):
                tables[name].writerow({"patient_id": person_id} | row)
            tables["labels"].writerows({"patient_id": person_id, "code": code} for code in sorted(history.codes))
            site = random.randrange(len(PHRASES["templates"]))
            tables["PERSON"].writerow(
                {
                    "person_id": person_id,
                    "gender_concept_id": GENDER_CONCEPTS[history.person.sex],
                    "year_of_birth": 2022 - history.person.age,
                    "month_of_birth": random.randint(1, 12),
                    "race_concept_id": 0,
                    "ethnicity_concept_id": 0,
                    "care_site_id": site + 1,
                }
            )
            header, footer = PHRASES["templates"][site]
            for visit, visit_id in zip(history.visits, visit_ids, strict=False):
                for time, title, text in visit:
                    note: dict[str, object] = {"note_id": next(note_ids), "person_id": person_id}
                    note |= {"visit_occurrence_id": visit_id}
                    note |= {"note_date": time.date(), "note_datetime": None if title == "Clinic note" else time}
                    note |= {"note_title": title, "note_text": f"{header}\n\n{without_tags(text)}\n{footer}\n"}
                    tables["NOTE"].writerow(note | NO_CONCEPT)


def _live(history: History, person_id: int) -> Iterator[tuple[str, dict[str, object]]]:
    """Fill the history, and yield the person's rows of the cohort and outcome tables."""
    random = history.random
    is_new = person_id % NEW_EVERY == 0
    if not is_new:
        index_time = FIRST_INDEX + timedelta(days=random.randrange(1000), hours=random.randrange(9, 18))
        for days in sorted(random.sample(range(90, 1500, 10), random.choice([0, 0, 1, 1, 2])), reverse=True):
            history.admit(index_time - timedelta(days))
        episode = history.admit(index_time)
        readmitted = random.random() < 0.02 + 0.8 * episode.severity
        if readmitted:
            history.admit(index_time + timedelta(random.randrange(8, 30)), episode, readmitted=True)
        else:
            history.follow_up(index_time, episode)
        yield "cohort", {"index_time": index_time}
        yield "outcome", {"outcome": int(readmitted)}
    if is_new or person_id % RETURNING_EVERY == 0:
        index_time = NEXT_MONTH + timedelta(days=random.randrange(31), hours=random.randrange(9, 18))
        history.admit(index_time)
        yield "next-month", {"index_time": index_time}
