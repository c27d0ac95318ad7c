"""Synthetic admissions with their ICU stays and notes, from which both MIMIC formats are written."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import count, islice
from random import Random

from caue_ehr.config.build import DemoConfig
from caue_ehr.etl.demo.prose import Writer
from caue_ehr.etl.demo.synthetic_people import Episode, new_episode, new_person

UNITS = ("MICU", "SICU", "CCU", "CSRU", "TSICU")


@dataclass(frozen=True)
class Stay:
    entered: datetime
    left: datetime
    first_unit: str
    last_unit: str


@dataclass(frozen=True)
class Admission:
    number: int
    subject: int
    is_first: bool
    episode: Episode
    admitted: datetime
    discharged: datetime
    stays: list[Stay]
    died: bool
    """Only a subject's last admission ends in death."""
    death: datetime | None
    """The subject's, in this admission or a later one."""


def admissions(random: Random, config: DemoConfig, first: int = 0) -> Iterator[Admission]:
    return islice(_endless(random, first), config.patients)


def _endless(random: Random, first_number: int) -> Iterator[Admission]:
    numbers = count(first_number)
    for subject in count(first_number):
        person = new_person(random)
        first = admitted = datetime(2100, 1, 1) + timedelta(minutes=random.randrange(50_000_000))
        own = []
        while True:
            episode = new_episode(random, person, (admitted - first).days // 365)
            stays = _stays(random, admitted)
            discharged = stays[-1].left + timedelta(hours=random.randrange(2, 160))
            died = random.random() < episode.severity
            own.append((episode, admitted, discharged, stays, died))
            if died or random.random() > 0.2:
                break
            admitted = discharged + timedelta(days=random.randrange(20, 600))
        for place, details in enumerate(own):
            yield Admission(next(numbers), subject, place == 0, *details, death=discharged if died else None)


def _stays(random: Random, admitted: datetime) -> list[Stay]:
    stays: list[Stay] = []
    for _ in range(2 if random.random() < 0.05 else 1):
        entered = (stays[-1].left if stays else admitted) + timedelta(minutes=random.randrange(5, 900))
        left = entered + timedelta(minutes=round(random.lognormvariate(8.5, 0.6)))
        unit = random.choice(UNITS)
        stays.append(Stay(entered, left, unit, random.choice(UNITS) if random.random() < 0.06 else unit))
    return stays


def bedside_notes(random: Random, admission: Admission, writer: Writer) -> Iterator[tuple[datetime, str]]:
    """Two early notes, which hint at the outcome, and a last one, which gives it away."""
    entered = admission.stays[0].entered
    for earliest, latest in ((1, 12), (14, 47)):
        time = entered + timedelta(minutes=random.randrange(60 * earliest, 60 * latest))
        if time < admission.discharged:
            yield time, writer.progress()
    if admission.discharged > entered + timedelta(hours=50):
        yield admission.discharged - timedelta(hours=1), writer.progress(dying=admission.died)
