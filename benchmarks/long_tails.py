"""A corpus of any size whose words, concepts, note lengths and notes per patient have long tails.

    python -m benchmarks.long_tails --texts PATH... [--notes 55000] --output FOLDER

PATH is real notes, as `caue embed --input` reads them; the published figures use MTSamples and CodiEsp. They lend the
grammar, the headings and the common words: a note is a chain of passages from real ones. In it, every rare word and
rare concept is drawn anew from a Zipf law, whose exponent is fitted to the real ones and which goes on past them, into
coined words and the rest of the vocabulary. Lengths are log-normal with the real spread, around MIMIC-III's mean.
The real sets have one note a patient, so that tail is assumed. The output is MIMIC-III's tables, with three short notes
of another type beside each summary.
"""

import argparse
import gzip
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.concepts.annotate import annotate
from caue_ehr.concepts.tagger import Tagger
from caue_ehr.config.build import BuildConfig
from caue_ehr.config.text import TextConfig
from caue_ehr.embed.note_files import read_notes
from caue_ehr.etl.ccs import builtin_icd9
from caue_ehr.features.ragged import Ints, spans

MEAN_CHARACTERS, SHORT_CHARACTERS, SHORT_NOTES = 9_300, 700, 3
NOTES_EXPONENT, MOST_NOTES = 3.1, 200
COMMON = 1_000
"""The words and the concepts of these ranks stay where the real notes have them."""
PASSAGE_PIECES = 250
COINED_WORDS = 2_000_000
NOTES_AT_ONCE = 2_000


@dataclass(frozen=True)
class Tail:
    """The pieces from `first` on stand for the ranks from COMMON on."""

    first: int
    size: int
    exponent: float

    def draw(self, count: int, random: np.random.Generator) -> Ints:
        power = 1 - self.exponent
        end = (1 + self.size / COMMON) ** power
        ranks = COMMON * (1 + random.random(count) * (end - 1)) ** (1 / power)
        return self.first + np.minimum(ranks.astype(np.int64) - COMMON, self.size - 1)


def exponent_of(counts: Counter[str]) -> float:
    """The slope of frequency against rank, over the ranks that are neither common nor seen just once."""
    frequencies = np.array([count for _, count in counts.most_common()[COMMON:] if count > 1])
    return float(-np.polyfit(np.log(COMMON + np.arange(len(frequencies))), np.log(frequencies), 1)[0])


class Writer:
    def __init__(self, paths: Sequence[Path]) -> None:
        self.random, tagger = np.random.default_rng(0), Tagger.compile()
        notes = pa.concat_tables(read_notes(path, BuildConfig()).notes for path in paths)
        mentions = annotate(notes, TextConfig(), tagger).mentions.to_pandas().drop_duplicates(["note_id", "start"])
        concepts, texts = Counter(mentions["concept_id"]), notes["text"].to_pylist()
        common = {concept for concept, _ in concepts.most_common(COMMON)}
        words = Counter(re.findall(r"[a-z]{3,}", " ".join(texts)))
        rare_words = [word for word, _ in words.most_common()[COMMON:]]
        rare_concepts = [concept for concept, _ in concepts.most_common()[COMMON:]]
        rest = self.random.permutation(
            np.setdiff1d(np.arange(len(tagger.vocabulary)), tagger.vocabulary.rows(concepts))
        )
        names = pc.utf8_lower(
            tagger.vocabulary.preferred_names.take(np.append(tagger.vocabulary.rows(rare_concepts), rest))
        )
        # Only words that stand outside every mention are drawn, or they would add concepts of their own.
        named = set(re.findall(r"[a-z]{3,}", " ".join(mentions["text"]).lower()))
        rare_words = [word for word in rare_words if word not in named]
        halves = self.random.integers(len(rare_words), size=(2, COINED_WORDS)).tolist()
        tail = rare_words + [rare_words[one][:4] + rare_words[other][-4:] for one, other in zip(*halves, strict=True)]
        self.tails = Tail(0, len(tail), exponent_of(words)), Tail(len(tail), len(names), exponent_of(concepts))

        pieces, rare, found = [], set(rare_words), dict(tuple(mentions.groupby("note_id")))
        for note_id, text in zip(notes["note_id"].to_pylist(), texts, strict=True):
            cursor, own = 0, found.get(note_id, mentions[:0])
            for start, end, concept in [
                *zip(own["start"], own["end"], own["concept_id"], strict=True),
                (len(text), len(text), None),
            ]:
                if start >= cursor:
                    pieces += [
                        (piece, 0 if piece in rare else -1) for piece in re.findall(r"\w+|\W+", text[cursor:start])
                    ]
                    pieces.append((text[start:end], -1 if concept in common else 1) if concept else ("\n\n", -1))
                    cursor = end
        self.pieces = pa.array([*tail, *names.to_pylist(), *(piece for piece, _ in pieces)], pa.string())
        self.real = len(tail) + len(names)
        self.tail_of = np.array([kind for _, kind in pieces], np.int8)
        self.breaks = np.flatnonzero([bool(re.match(r"\.\s|\s*\n", piece)) for piece, _ in pieces]) + 1
        self.piece_characters = sum(map(len, texts)) / len(pieces)
        self.spread = float(np.log(list(map(len, texts))).std())

    def texts(self, count: int, mean_characters: int) -> list[str]:
        wanted = (
            mean_characters / self.piece_characters * self.random.lognormal(-(self.spread**2) / 2, self.spread, count)
        )
        passages = np.ceil(wanted / PASSAGE_PIECES).astype(int)
        lengths = np.repeat(wanted / passages, passages)
        firsts = self.random.choice(self.breaks[self.breaks < self.breaks[-1] - PASSAGE_PIECES], len(lengths))
        stops = self.breaks[
            np.searchsorted(self.breaks, firsts + lengths - 10).clip(np.searchsorted(self.breaks, firsts + 1))
        ]
        places = spans(firsts, stops - firsts)
        chosen = self.real + places
        for kind, tail in enumerate(self.tails):
            rows = np.flatnonzero(self.tail_of[places] == kind)
            chosen[rows] = tail.draw(len(rows), self.random)
        offsets = np.append(0, np.cumsum(stops - firsts)[np.cumsum(passages) - 1])
        return list(pc.binary_join(pa.ListArray.from_arrays(offsets, self.pieces.take(chosen)), "").to_pylist())

    def notes(self, count: int) -> Iterator[pd.DataFrame]:
        """In parts, with `patient_id`, `note_id`, `time` and `text`."""
        owners = np.repeat(np.arange(count), self.random.zipf(NOTES_EXPONENT, count).clip(max=MOST_NOTES))[:count]
        times = pd.Timestamp("2100-01-01") + pd.to_timedelta(self.random.integers(21 * 30 * 86_400, size=count), "s")
        table = pd.DataFrame({"patient_id": 100_000 + owners, "note_id": np.arange(count), "time": times})
        for start in range(0, count, NOTES_AT_ONCE):
            part = table[start : start + NOTES_AT_ONCE]
            yield part.assign(text=self.texts(len(part), MEAN_CHARACTERS))


def notes_table(texts: Sequence[Path], notes: int) -> pd.DataFrame:
    return pd.concat(Writer(texts).notes(notes))


def write_mimic(texts: Sequence[Path], notes: int, output: Path) -> dict[str, float]:
    writer, admissions = Writer(texts), set()
    output.mkdir(parents=True)
    with gzip.open(output / "NOTEEVENTS.csv.gz", "wt", compresslevel=1, encoding="utf-8", newline="") as file:
        for number, part in enumerate(writer.notes(notes)):
            short = pd.concat([part] * SHORT_NOTES).assign(text=writer.texts(SHORT_NOTES * len(part), SHORT_CHARACTERS))
            both = pd.concat([part.assign(CATEGORY="Discharge summary"), short.assign(CATEGORY="Nursing")])
            both = both.rename(columns={"patient_id": "HADM_ID", "text": "TEXT"}).assign(
                ROW_ID=number * NOTES_AT_ONCE * (1 + SHORT_NOTES) + np.arange(len(both)),
                SUBJECT_ID=lambda own: own["HADM_ID"],
                CHARTDATE=lambda own: own["time"].dt.date,
                **dict.fromkeys(["CHARTTIME", "STORETIME", "ISERROR"]),
            )
            both.drop(columns=["note_id", "time"]).to_csv(file, header=not number, index=False)
            admissions |= set(part["patient_id"])
    ids, random = np.array(sorted(admissions)), writer.random
    stay = {
        "ADMITTIME": "2100-01-01 00:00:00",
        "DISCHTIME": "2102-01-01 00:00:00",
        "DEATHTIME": None,
        "HOSPITAL_EXPIRE_FLAG": 0,
    }
    codes = random.choice(sorted(builtin_icd9().categories), 10 * len(ids))
    tables = {
        "ADMISSIONS": {"SUBJECT_ID": ids, "HADM_ID": ids} | stay,
        "PATIENTS": {
            "SUBJECT_ID": ids,
            "DOD": None,
            "GENDER": random.choice(["F", "M"], len(ids)),
            "DOB": [f"{year}-01-01 00:00:00" for year in random.integers(2015, 2080, len(ids))],
        },
        "DIAGNOSES_ICD": {"SUBJECT_ID": ids.repeat(10), "HADM_ID": ids.repeat(10), "ICD9_CODE": codes},
    }
    for name, columns in tables.items():
        pd.DataFrame(columns).to_csv(output / f"{name}.csv", index=False)
    words, concepts = writer.tails
    return {
        "patients": len(ids),
        "word_exponent": words.exponent,
        "concept_exponent": concepts.exponent,
        "length_spread": writer.spread,
    }


def add_options(parser: argparse.ArgumentParser, notes: int = 55_000) -> None:
    parser.add_argument("--texts", type=Path, nargs="+", required=True, help="Real notes: tables, or folders of .txt.")
    parser.add_argument("--notes", type=int, default=notes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add_options(parser)
    parser.add_argument("--output", type=Path, required=True)
    print(json.dumps(write_mimic(**vars(parser.parse_args())), indent=2))
