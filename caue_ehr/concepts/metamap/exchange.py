"""Notes out to MetaMap, and its mentions back onto those notes."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import quote, unquote

import pyarrow as pa

from caue_ehr.concepts.metamap.mmi import parse_mmi
from caue_ehr.concepts.tagging.keys import unaccented
from caue_ehr.config.concepts import ConceptsConfig
from caue_ehr.ingest.source_rows import Dropped

RECORDS = pa.schema(
    [
        ("patient_id", pa.string()),  # With note_index, for an item that `input_lines` wrote; otherwise null
        ("note_index", pa.int32()),
        ("note_id", pa.string()),  # For any other item: its id, or else its file's name
        ("concept_id", pa.string()),
        ("name", pa.string()),
        ("types", pa.list_(pa.string())),
        ("starts", pa.list_(pa.int64())),
        ("ends", pa.list_(pa.int64())),
        ("text", pa.string()),
        ("abbreviated", pa.string()),
        ("negated", pa.bool_()),
    ]
)
ITEM_CHARACTERS = 2500  # NLM advises 2,000 to 3,000.

# With -N, MetaMap takes an id with ":" or "#" apart. The first release's ids had colons.
_ITEM = re.compile(r"caue([:_])([^:]*)\1(\d{1,9})\1(\d{1,9})")
_ANONYMOUS = re.compile(r"USER|0{8}(?:\.tx)?(?:\.\d+)?|")
_SUFFIXES = re.compile(r"(?:\.(?:txt|mmi|out|gz))+$", re.IGNORECASE)
_UNSAFE = re.compile(r"[^ -{}~]")  # All but printable ASCII, and the field separator


def to_ascii(text: str) -> str:
    """One character for each, so that offsets stay."""
    return _UNSAFE.sub(
        lambda found: plain if (plain := unaccented(found[0])[:1]).isascii() and plain.isalnum() else " ", text
    )


def write_input(shards: Iterable[pa.Table], folder: Path) -> tuple[int, int]:
    """One file for each table of notes. Returns the numbers of files and of items."""
    counts = []
    for number, notes in enumerate(shards):
        lines = list(input_lines(notes))
        (folder / f"part-{number:05}.txt").write_text("".join(lines), encoding="ascii", newline="")
        counts.append(len(lines))
    return len(counts), sum(counts)


def input_lines(notes: pa.Table) -> Iterator[str]:
    """`ID|text` lines for `metamap --sldiID`. An id holds the note's key and the place where the item starts."""
    for note in notes.select(["patient_id", "note_index", "text", "sentence_starts"]).to_pylist():
        text = to_ascii(note["text"])
        for start, end in _items(text, note["sentence_starts"]):
            if item := text[start:end].strip():
                start = text.index(item[0], start)  # MetaMap counts from the first visible character.
                yield f"caue_{quote(note['patient_id'], safe='')}_{note['note_index']}_{start}|{item}\n"


def _items(text: str, sentence_starts: list[int]) -> Iterator[tuple[int, int]]:
    """Whole sentences where they fit. One that only a line break ended also ends its item: MetaMap sees no breaks."""
    first = 0
    for start, end in pairwise([*sentence_starts, len(text)]):
        if end - first > ITEM_CHARACTERS:
            yield first, start
            first = start
        while end - first > ITEM_CHARACTERS:
            cut = text.rfind(" ", first + 1, first + ITEM_CHARACTERS)
            cut = cut if cut > 0 else first + ITEM_CHARACTERS
            yield first, cut
            first = cut
        if end == len(text) or not text[start:end].rstrip().endswith((".", "?", "!")):
            yield first, end
            first = end


def parse_records(lines: Iterable[str], source: str) -> Iterator[dict[str, Any]]:
    """Rows of RECORDS from the lines of the MMI file named `source`. Offsets count into the whole note."""
    for mention in parse_mmi(lines, source):
        item = mention.item.strip().strip("'\"")
        key: dict[str, Any] = {"patient_id": None, "note_index": None, "note_id": None}
        shift = 0
        if ours := _ITEM.fullmatch(item):
            key |= {"patient_id": unquote(ours[2]), "note_index": int(ours[3])}
            shift = int(ours[4])
        elif _ANONYMOUS.fullmatch(item) or item.lower().endswith(".txt"):
            key["note_id"] = _SUFFIXES.sub("", PureWindowsPath(source if _ANONYMOUS.fullmatch(item) else item).name)
        else:
            key["note_id"] = item
        yield key | {
            "concept_id": mention.concept_id,
            "name": mention.name,
            "types": list(mention.types),
            "starts": [start + shift for start, _ in mention.spans],
            "ends": [end + shift for _, end in mention.spans],
            "text": mention.text,
            "abbreviated": mention.abbreviated,
            "negated": mention.negated,
        }


def place_records(
    notes: pa.Table, records: pa.Table, config: ConceptsConfig
) -> tuple[list[dict[str, Any]], dict[str, int]]:
    """The records that fit a note, in order, with its row as `note`; and how many others there were, by reason."""
    keys = zip(notes["patient_id"].to_pylist(), notes["note_index"].to_pylist(), strict=True)
    by_key = {key: row for row, key in enumerate(keys)}
    note_ids = notes["note_id"].to_pylist()
    uses = Counter(note_ids)
    by_id = {note_id: row for row, note_id in enumerate(note_ids) if note_id is not None and uses[note_id] == 1}
    texts = notes["text"].to_pylist()
    dropped: dict[str, int] = dict.fromkeys(
        [Dropped.METAMAP_NO_NOTE, Dropped.METAMAP_MISPLACED, Dropped.METAMAP_FILTERED], 0
    )
    placed = {}
    for record in records.select(RECORDS.names).to_pylist():
        row = by_key.get((record["patient_id"], record["note_index"]), by_id.get(record["note_id"]))
        if row is None:
            dropped[Dropped.METAMAP_NO_NOTE] += 1
        elif not _fits(record, texts[row]):
            dropped[Dropped.METAMAP_MISPLACED] += 1
        elif not _wanted(record, config):
            dropped[Dropped.METAMAP_FILTERED] += 1
        else:
            placed[row, record["starts"][0], max(record["ends"]), record["concept_id"]] = record | {"note": row}
    return [placed[key] for key in sorted(placed)], dropped


def _fits(record: Mapping[str, Any], note: str) -> bool:
    """Whether the note has the trigger's letters and digits there. A split mention's may be in any order."""
    if max(record["ends"]) > len(note):
        return False
    written = "".join(note[start:end] for start, end in zip(record["starts"], record["ends"], strict=True))
    arrange = sorted if len(record["starts"]) > 1 else list
    found, *expected = (
        arrange(filter(str.isalnum, to_ascii(text).lower()))
        for text in (written, record["text"], record["abbreviated"])
    )
    return bool(written.strip()) and found in expected


def _wanted(record: Mapping[str, Any], config: ConceptsConfig) -> bool:
    types = set(record["types"])
    has_letters = all(any(map(str.isalpha, record[field])) for field in ("name", "text"))
    return (
        has_letters
        and types.isdisjoint(config.metamap_drop_types)
        and not (config.types and types.isdisjoint(config.types))
    )
