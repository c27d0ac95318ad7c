"""Whose notes have some words beside a term: a side, a site, a grade, or how a test came out."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.concepts.facts.fact_status import ASKED, HAD, FactStatus, has_status
from caue_ehr.corpus.reader import Shard
from caue_ehr.criteria.criterion import TermCriterion
from caue_ehr.criteria.questions import Questions
from caue_ehr.features.ragged import Ints
from caue_ehr.features.word_stems import content_stems
from caue_ehr.text.pieces import Flags

NORMAL, ABNORMAL = ("normal", "negative", "unremarkable"), ("abnormal", "positive")
RESULTS = (*NORMAL, *ABNORMAL)
WORDS_AROUND, WORDS_TO_A_RESULT, REACH = 5, 12, 160  # The last in characters
_PLACE = ("patient", "note_index", "start", "end")
_ALSO = {"left": ("bilater", "lt"), "right": ("bilater", "rt"), "bilater": ("both",)}
_CLAUSE = re.compile(r"[.;]\s|\n\s*\n|,|\b(?:and|but|with|without|no|not)\b")
_SENTENCE = re.compile(r"[.;]\s|\n\s*\n|\b(?:but|however|except)\b")
_OUTCOME = re.compile(
    r"\b(?:(?P<abnormal>abnormal|positive|not (?:normal|negative))|normal(?:ly)?|negative(?:ly)?|unremarkable|wnl"
    r"|no (?:\w+ )?(?:evidence|acute|abnormalit\w+|ischemia)|nothing)\b"
)


def having_nearby(questions: Questions, term: TermCriterion, words: Sequence[str], patients: Ints) -> Flags:
    """For each patient of the corpus. Only these `patients` are looked at."""
    statuses = [status for word in term.statuses for status in ASKED[word] or HAD]
    statuses += [FactStatus.DENIED] * asks_for_a_result(words)  # "Stress test negative"

    def read(shard: Shard) -> list[str]:
        reader = questions.reader(shard)
        events = reader.facts(term.topic.concepts | term.topic.worded, False)
        events = events.take(
            reader.of_topic(events, term.topic) & has_status(events["status"], statuses) & (events["note_index"] >= 0)
        )
        notes, ids = shard.notes(["patient_id", "note_index", "text"]).to_pydict(), reader.patient_ids.to_pylist()
        texts = dict(zip(zip(notes["patient_id"], notes["note_index"], strict=True), notes["text"], strict=True))
        found = set[int]()
        for patient, note, start, end in zip(*(events[name].tolist() for name in _PLACE), strict=True):
            if patient not in found and is_said(texts[ids[patient], note], start, end, words):
                found.add(patient)
        return [ids[patient] for patient in found]

    having = [patient for own in questions.scan.each_shard(read, patients) for patient in own]
    return np.asarray(pc.is_in(questions.scan.patient_ids, pa.array(having, pa.string())))


def asks_for_a_result(words: Sequence[str]) -> bool:
    return not set(RESULTS).isdisjoint(words)


def is_said(text: str, start: int, end: int, words: Sequence[str]) -> bool:
    """Whether each word stands in the clause around these characters. A result may follow later in the sentence."""
    before, name, after = (
        own.lower() for own in (text[max(start - REACH, 0) : start], text[start:end], text[end : end + REACH])
    )
    lead, tail = (re.findall(r"\w+", own) for own in (_CLAUSE.split(before)[-1], _CLAUSE.split(after)[0]))
    near = set(content_stems([*lead[-WORDS_AROUND:], *re.findall(r"\w+", name), *tail[:WORDS_AROUND]]))
    stems = content_stems([own for word in words if word not in RESULTS for own in re.findall(r"\w+", word)])
    if any(near.isdisjoint([stem, *_ALSO.get(stem, ())]) for stem in stems if stem):
        return False
    if not asks_for_a_result(words):
        return True
    rest = " ".join([*lead[-2:], name, *_SENTENCE.split(after)[0].split()[:WORDS_TO_A_RESULT]])
    outcome = _OUTCOME.search(rest)
    return bool(outcome and bool(outcome["abnormal"]) == set(NORMAL).isdisjoint(words))
