"""Synthetic notes, from the sentence patterns in phrases.yaml."""

import re
from collections.abc import Sequence
from functools import cache
from random import Random

from caue_ehr.etl.demo.synthetic_people import Condition, Episode, conditions, read_data

TOKENS_PER_SENTENCE = 15
MERGED_CHOICES = 40
AGE = "\0"  # Filled in last, so that patterns are compiled once for all ages.
PHRASES = read_data("phrases.yaml")
SLOTS = {slot: choices.split("|") for slot, choices in PHRASES["slots"].items()} | {
    "age": [AGE],
    "temperature": [f"{tenths / 10}" for tenths in range(970, 1030)],
    "pulse": [str(number) for number in range(55, 120)],
    "systolic": [str(number) for number in range(120, 185)],
    "value": [f"{tenths / 10}" for tenths in range(5, 1500, 7)],
}
PRONOUNS = {
    "F": {"he": ["she", "she", "the patient"], "his": ["her"], "man": ["woman", "female"]},
    "M": {"he": ["he", "he", "the patient"], "his": ["his"], "man": ["man", "male"]},
}

Pattern = list[list[str]]  # A sentence is one choice from each list.


@cache
def _patterns(kind: str, condition: Condition, sex: str) -> list[Pattern]:
    slots = SLOTS | PRONOUNS[sex] | condition.words

    def choices(slot: str, pattern: str, half: int) -> list[str]:
        if "|" in slot:
            return slot.split("|")
        name = slot.lower().removesuffix("2")
        words = slots[name]
        if f"{{{name}2}}" in pattern:
            words = words[(half + slot.endswith("2")) % 2 :: 2]
        return [word[0].upper() + word[1:] for word in words] if slot[0].isupper() else words

    return [
        _merged(
            [
                choices(part, pattern, half) if place % 2 else [part]
                for place, part in enumerate(re.split("[{}]", pattern))
            ]
        )
        for pattern in PHRASES["sentences"][kind]
        for half in (0, 1)
    ]


def _merged(pattern: Pattern) -> Pattern:
    """The same sentences from fewer draws, which are most of the generator's time."""
    merged = pattern[:1]
    for words in pattern[1:]:
        if len(words) == 1 or len(words) * len(merged[-1]) <= MERGED_CHOICES:
            merged[-1] = [start + word for start in merged[-1] for word in words]
        else:
            merged.append(words)
    return merged


class Writer:
    """Writes the notes of one episode."""

    def __init__(self, random: Random, episode: Episode) -> None:
        self._random = random
        self._episode = episode
        self._active = episode.acute * 2 + episode.documented
        everything = [*conditions("chronic").values(), *conditions("acute").values()]
        self._absent = [condition for condition in everything if condition not in self._active]

    def say(self, kind: str, count: int = 1, about: Sequence[Condition] | None = None, between: str = " ") -> str:
        draw, sex = self._random.random, self._episode.sex
        sentences = []
        for condition in self._random.choices(about or self._active, k=count):
            patterns = _patterns(kind, condition, sex)
            pattern = patterns[int(draw() * len(patterns))]
            sentences.append("".join([words[int(draw() * len(words))] for words in pattern]))
        return between.join(sentences)

    def presentation(self, sentences: int) -> str:
        acute = self._episode.acute
        opening = self.say("opening", about=acute[:1]).replace(AGE, str(min(self._episode.age, 90)))
        return (
            f"{opening} {self.say('history', sentences, acute)} {self.say('denial', 1 + sentences // 3, self._absent)}"
        )

    def past_history(self) -> str:
        return "\n".join(self.say("past", about=[condition]) for condition in self._episode.documented) or "None."

    def course(self, sentences: int) -> str:
        """Write the hospital course.

        Some sentences are about conditions that the patient does not have, as when one is treated on suspicion.
        """
        doubts = self._random.sample(self._absent, 2)
        return self._misspelt(self.say("course", sentences, self._active * 2 + doubts))

    def outlook(self, bad: str, good: str, sentences: int) -> str:
        """Write the sentences on prognosis. Sicker patients get more of the bad kind, but anyone can get either."""
        chance = 0.08 + 0.85 * self._episode.severity**0.7
        return " ".join(self.say(bad if self._random.random() < chance else good) for _ in range(sentences))

    def progress(self, dying: bool = False) -> str:
        outlook = self.say("dying", 2) if dying else self.outlook("grave", "well", 2)
        return f"Subjective: {self.say('history')}\nObjective: {self.say('exam')} {outlook}\nPlan: {self.course(2)}\n"

    def report(self) -> str:
        impression = self.say("denial", about=self._absent)
        return f"Indication: {self.say('history')}\nFindings: {self.say('results', 2)}\nImpression: {impression}\n"

    def summary(self, tokens: int, died: bool) -> str:
        free = max(2, round(self._random.lognormvariate(-0.06, 0.35) * tokens / TOKENS_PER_SENTENCE) - 13)
        sections = {
            "Allergies": self.say("allergy") if self._random.random() < 0.4 else "No known drug allergies",
            "History of Present Illness": self.presentation(1 + free // 6),
            "Past Medical History": self.past_history(),
            "Social History": self.say("social"),
            "Family History": self.say("family", about=list(conditions("chronic").values())),
            "Physical Exam": self.say("exam", 1 + free // 12),
            "Pertinent Results": self.say("results", 1 + free // 7, between="\n"),
            "Brief Hospital Course": self.course(1 + free // 2),
        }
        if died:
            sections["Discharge Disposition"] = f"Expired. {self.say('dying', 2)}"
        else:
            sections["Discharge Medications"] = self.say("medication", 2 + free // 10, between="\n")
            sections["Discharge Disposition"] = self.say("leaving")
            sections["Followup Instructions"] = self.say("follow_up")
        return "".join(f"{heading}:\n{text}\n\n" for heading, text in sections.items())

    def _misspelt(self, text: str) -> str:
        place = self._random.randrange(len(text))
        is_in_word = text[place : place + 4].isalpha() and text.rfind("[", 0, place) <= text.rfind("]", 0, place)
        return text[:place] + text[place + 1 :] if is_in_word else text


def without_tags(text: str) -> str:
    """As MIMIC-IV marks what it removed."""
    return re.sub(r"\[\*\*.*?\*\*\]", "___", text)
