"""The XML files of n2c2 2018, track 1."""

from datetime import date, timedelta
from pathlib import Path
from random import Random

from caue_ehr.config.build import DemoConfig
from caue_ehr.etl.demo.prose import Writer, without_tags
from caue_ehr.etl.demo.synthetic_people import new_episode, new_person
from caue_ehr.etl.sources.n2c2 import CRITERIA, UNRELIABLE_CRITERIA

TRAIN_SHARE = 0.7


def write_n2c2(folder: Path, config: DemoConfig) -> None:
    random = Random(config.seed)
    for number in range(config.patients):
        path = folder / ("train" if number < TRAIN_SHARE * config.patients else "test") / f"{100 + number}.xml"
        path.parent.mkdir(exist_ok=True)
        path.write_text(_chart(random, config.note_tokens), encoding="utf-8")


def _chart(random: Random, tokens: int) -> str:
    person = new_person(random)
    first = day = date(2060, 1, 1) + timedelta(random.randrange(12_000))
    text, met = "", {"ENGLISH", "MAKES-DECISIONS"}
    for _ in range(random.randint(2, 5)):
        episode = new_episode(random, person, (day - first).days // 365)
        note = without_tags(Writer(random, episode).summary(tokens, died=False))
        text += f"\n\nRecord date: {day}\n\n{note}\n{'*' * 100}\n"
        met |= {condition.criterion for condition in episode.coded if condition.criterion}
        day += timedelta(random.randrange(30, 400))
    tags = "".join(
        f'<{name} met="{"met" if name in met else "not met"}" />\n' for name in sorted(CRITERIA + UNRELIABLE_CRITERIA)
    )
    return (
        '<?xml version="1.0" encoding="UTF-8" ?>\n'
        f"<PatientMatching>\n<TEXT><![CDATA[{text}]]></TEXT>\n<TAGS>\n{tags}</TAGS>\n</PatientMatching>\n"
    )
