"""What the tagger made of a corpus: its commonest concepts, with their strings, flags and sample sentences."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.concepts.mention import FLAGS
from caue_ehr.concepts.printing import one_line
from caue_ehr.corpus.reader import AnnotatedNotes, Corpus
from caue_ehr.errors import CaueError

NO_FLAG = "no flag"
STRINGS = 8
SAMPLED_STRINGS = 4
CONTEXT = 70  # Characters quoted on either side, within the sentence


@dataclass(frozen=True)
class Sample:
    note_id: str
    before: str
    text: str
    after: str
    cues: dict[str, str]
    """Each flag that is set, with the words that set it. They are empty where the corpus has not kept them."""


@dataclass(frozen=True)
class AuditedConcept:
    concept_id: str
    name: str
    types: list[str]
    patients: int
    mentions: int
    strings: Counter[str] = field(default_factory=Counter)
    flags: Counter[str] = field(default_factory=Counter)
    samples: list[Sample] = field(default_factory=list)


def audit(corpus: Corpus, top: int, wanted: str | None) -> list[AuditedConcept]:
    """The concepts of most patients. `wanted` keeps those with that id or type, or with that text in their name."""
    audited = _commonest(corpus, top, wanted)
    ids = pa.array(list(audited), pa.string())
    samples: dict[str, dict[str, Sample]] = defaultdict(dict)
    for shard in corpus.shards():
        mentions = shard.mentions.filter(pc.field("concept_id").isin(ids))
        string = pc.replace_substring_regex(mentions["text"], r"\s+", " ")
        # Case tells short forms apart, but is noise in longer words.
        mentions = mentions.append_column(
            "string", pc.if_else(pc.less(pc.utf8_length(string), 5), string, pc.utf8_lower(string))
        )
        mentions = mentions.append_column("row", pa.array(np.arange(len(mentions))))
        groups = mentions.group_by(["concept_id", "string", *FLAGS], use_threads=False)
        new: dict[tuple[str, str], int] = {}
        for group in groups.aggregate([("row", "min"), ("row", "count")]).to_pylist():
            concept, flags = audited[group["concept_id"]], [flag for flag in FLAGS if group[flag]] or [NO_FLAG]
            concept.strings[group["string"]] += group["row_count"]
            concept.flags.update(dict.fromkeys(flags, group["row_count"]))
            for key in (f"={group['string']}", *flags):
                if key not in samples[concept.concept_id]:
                    new.setdefault((concept.concept_id, key), group["row_min"])
        rows = mentions.take(np.array(list(new.values()), np.int64))
        for (concept_id, key), sample in zip(new, _samples(shard, rows), strict=True):
            samples[concept_id][key] = sample
    for concept in audited.values():
        keys = [*(f"={string}" for string, _ in concept.strings.most_common(SAMPLED_STRINGS)), *concept.flags]
        for key in keys:
            if samples[concept.concept_id][key] not in concept.samples:
                concept.samples.append(samples[concept.concept_id][key])
    return list(audited.values())


def _commonest(corpus: Corpus, top: int, wanted: str | None) -> dict[str, AuditedConcept]:
    patients: Counter[str] = Counter()
    mentions: Counter[str] = Counter()
    for shard in corpus.shards(with_text=False):  # A patient lies in one shard, so the counts add up.
        counts = shard.mentions.group_by("concept_id").aggregate([("patient_id", "count_distinct"), ([], "count_all")])
        for row in counts.to_pylist():
            patients[row["concept_id"]] += row["patient_id_count_distinct"]
            mentions[row["concept_id"]] += row["count_all"]
    concepts = [row for row in corpus.concepts.to_pylist() if row["concept_id"] in patients]
    if wanted:
        lowered = wanted.lower()
        exact = [row for row in concepts if lowered in map(str.lower, (row["concept_id"], *row["types"]))]
        concepts = exact or [row for row in concepts if lowered in row["name"].lower()]
        if not concepts:
            raise CaueError(
                f'{corpus.folder}: no concept found there has "{wanted}" as its id or type, or in its name.'
            )
    concepts.sort(key=lambda row: (-patients[row["concept_id"]], row["concept_id"]))
    return {
        key: AuditedConcept(key, row["name"], row["types"], patients[key], mentions[key])
        for row in concepts[:top]
        for key in [row["concept_id"]]
    }


def _samples(shard: AnnotatedNotes, mentions: pa.Table) -> Iterator[Sample]:
    keys = zip(shard.notes["patient_id"].to_pylist(), shard.notes["note_index"].to_pylist(), strict=True)
    rows = {key: row for row, key in enumerate(keys)}
    for mention in mentions.to_pylist():
        row = rows[mention["patient_id"], mention["note_index"]]
        yield _sample(mention, shard.notes["text"][row].as_py(), shard.notes["sentence_starts"][row].as_py())


def _sample(mention: dict[str, Any], text: str, sentence_starts: list[int]) -> Sample:
    start, end = mention["start"], mention["end"]
    first, stop = [*sentence_starts, len(text)][mention["sentence"] : mention["sentence"] + 2]
    before = text[first:start] if start - first <= CONTEXT else f"…{text[start - CONTEXT : start]}"
    after = text[end:stop] if stop - end <= CONTEXT else f"{text[end : end + CONTEXT]}…"
    cues = {cue["flag"]: text[cue["start"] : cue["end"]] for cue in mention["cues"]}
    flags = {flag: cues.get(flag, "") for flag in FLAGS if mention[flag]}
    return Sample(mention["note_id"], before, text[start:end], after, flags)


def audit_text(concepts: list[AuditedConcept]) -> str:
    lines = []
    for concept in concepts:
        strings = [f"{string} {count:,}" for string, count in concept.strings.most_common(STRINGS)]
        strings += [f"and {len(concept.strings) - STRINGS:,} more"] * (len(concept.strings) > STRINGS)
        lines += [
            one_line(
                f"{concept.name} ({concept.concept_id}): {concept.patients:,} patients, {concept.mentions:,} mentions"
            ),
            f"  matched  {one_line(', '.join(strings))}",
            f"  status   {', '.join(f'{flag} {count:,}' for flag, count in concept.flags.most_common())}",
        ]
        lines += [*(f"    {_sample_line(sample)}" for sample in concept.samples), ""]
    return "\n".join(lines) if lines else "The corpus has no mentions.\n"


def _sample_line(sample: Sample) -> str:
    why = ", ".join(f'{flag} by "{cue}"' if cue else flag for flag, cue in sample.cues.items())
    return one_line(f"{sample.before}[{sample.text}]{sample.after}{why and f' <- {why}'}")
