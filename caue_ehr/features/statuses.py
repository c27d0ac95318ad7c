"""The status under which a vector and a search count a mention, and each word inside it."""

from collections.abc import Iterable
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.concepts.facts.fact_status import STATUS_COLUMNS, FactStatus, status_codes
from caue_ehr.features.ragged import Ints, Ragged, spans
from caue_ehr.features.rules import RULES
from caue_ehr.text.tokens import DATE, NUMBER


class Status(IntEnum):
    """Groups of `FactStatus`, named after their flags. Saved models hold the numbers, and postings the names."""

    HAD = 0
    NEGATED = 1
    FAMILY = 2
    ALLERGY = 3
    HYPOTHETICAL = 4


_NOT_HAD = {
    FactStatus.DENIED: Status.NEGATED,
    FactStatus.UNRELATED: Status.NEGATED,
    FactStatus.RELATIVE: Status.FAMILY,
    FactStatus.ALLERGY: Status.ALLERGY,
    FactStatus.PLANNED: Status.HYPOTHETICAL,
}
COUNTED_AS = np.array([_NOT_HAD.get(status, Status.HAD) for status in FactStatus], np.int8)
"""By a `FactStatus`'s code. A ranking leaves nobody out, so what is uncertain counts beside what is had."""


def statuses_of(mentions: pa.Table, apart: Iterable[Status] = Status, rules: int = RULES) -> Ints:
    """Each mention's status. The flag of one that is not set apart is passed over."""
    flags = {status.name.lower(): status for status in sorted(set(apart) - {Status.HAD})}
    if rules < 3:
        statuses = np.zeros(len(mentions), np.int8)
        for flag, status in reversed(flags.items()):
            statuses[mentions[flag].to_numpy()] = status
        return statuses
    passed_over = {status.name.lower() for status in Status} - flags.keys()
    read = {name: pa.repeat(False, len(mentions)) if name in passed_over else mentions[name] for name in STATUS_COLUMNS}
    return np.asarray(COUNTED_AS[status_codes(pa.table(read))])


def token_statuses(
    words: list[str], sentences: Ragged, mentions: pa.Table, mention_sentence: Ints, mention_status: Ints
) -> Ints:
    """The status of the mention around each token. Only sentences with one that is not had are looked into."""
    flagged = np.unique(mention_sentence[mention_status > 0])
    own, read = np.isin(mention_sentence, flagged), sentences.take(flagged)
    spanned = mentions.select(["text", "start", "end"]).filter(own)
    owner = token_mentions(words, read, spanned, np.searchsorted(flagged, mention_sentence[own]))
    statuses = np.zeros(len(sentences.values), np.int8)
    statuses[spans(sentences.offsets[flagged], read.lengths)] = np.append(mention_status[own], Status.HAD)[owner]
    return statuses


def token_mentions(words: list[str], sentences: Ragged, mentions: pa.Table, mention_sentence: Ints) -> Ints:
    """For each token, the row of the mention that it lies in or overlaps, or -1.

    Tokens are stored without offsets, but keep the text's letters in order. So each mention's letters are looked for
    among its sentence's, going on from the mention before it.
    """
    owner = np.full(len(sentences.values), -1, np.int32)
    if not len(mentions):
        return owner
    used = pa.array(sentences.values).dictionary_encode()
    cleaned = pa.array([words[word] for word in used.dictionary.to_pylist()], pa.string())
    stream = _letters(pc.replace_substring(pc.replace_substring(cleaned, NUMBER, " "), DATE, " ")).take(used.indices)
    bounds = np.frombuffer(stream.buffers()[1], np.int64)[: len(stream) + 1]
    find = stream.buffers()[2].to_pybytes().find
    texts = mentions["text"].combine_chunks().dictionary_encode()
    wanted = _letters(pc.utf8_lower(texts.dictionary)).to_pylist()

    opens = np.diff(mention_sentence, prepend=-1) != 0
    overlaps = mentions["start"].to_numpy() < np.roll(mentions["end"].to_numpy(), 1)
    edges = bounds[sentences.offsets[mention_sentence + np.array([[0], [1]])]].tolist()
    found, start, end = list[int](), 0, 0
    for row, (text, is_first, inside, first, stop) in enumerate(
        zip(texts.indices.to_numpy().tolist(), opens.tolist(), overlaps.tolist(), *edges, strict=True)
    ):
        if is_first:
            start = end = first
        if (letters := wanted[text]) and (at := find(letters, start if inside else end, stop)) >= 0:
            start, end = at, at + len(letters)
            found += row, start, end
    rows, starts, ends = np.array(found, np.int64).reshape(-1, 3).T
    firsts, stops = np.searchsorted(bounds, starts, "right") - 1, np.searchsorted(bounds, ends)
    owner[spans(firsts, stops - firsts)] = np.repeat(rows, stops - firsts)
    return owner


def _letters(texts: pa.Array) -> pa.Array:
    """Each run of letters between brackets, so that no word is found within another."""
    runs = pc.replace_substring_regex(pc.replace_substring_regex(texts, r"\PL+", " "), r"\pL+", r"<\0>")
    return pc.replace_substring(runs, " ", "").cast(pa.large_binary())
