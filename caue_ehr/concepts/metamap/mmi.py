"""The fielded MMI output of MetaMap and MetaMapLite."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from caue_ehr.errors import CaueError

MAX_RECORD_LINES = 1000

_RECORD_START = re.compile(r"[^|\n]*+\|(MMI|AA|UA|CONJ)\|")
_OTHER_SEPARATOR = re.compile(r"[^,;\t]*+([,;\t])MMI\1")
_HEAD = re.compile(r"([^|]*+)\|MMI\|[^|]*+\|(.{0,4000}?)\|([A-Z]+\d+)\|\[([^\]|]*+)\]\|", re.DOTALL)
_POSITIONS = re.compile(r"\[?\d{1,9}[/:]\d{1,9}\]?(?:[,;^]\[?\d{1,9}[/:]\d{1,9}\]?)*+")
_TRIGGER_MIDDLE = re.compile(r'"-[A-Za-z]{2,10}-\d{1,9}-"')
_TRIGGER_END = re.compile(r'"-[^"]{0,12}?-([01])(?:,"|\]?\Z)')
_OLD_TRIGGER_END = re.compile(r'"()(?:,"|\]?\Z)')
_SPAN = re.compile(r"(\d+)[/:](\d+)")


class MmiMention(NamedTuple):
    item: str
    concept_id: str
    name: str
    types: tuple[str, ...]
    spans: tuple[tuple[int, int], ...]
    """Start and end of each piece of the mention."""
    text: str
    abbreviated: str
    """MetaMap reports an abbreviation's long form at the place of its short one. This is `text` as it then stands."""
    negated: bool


def parse_mmi(lines: Iterable[str], source: str) -> Iterator[MmiMention]:
    """Every distinct mention of every record. The banner and CONJ lines are skipped; a broken record is an error."""
    item, short_forms = "", dict[str, str]()
    pending: list[str] = []
    first_line = 0
    for number, raw in enumerate(lines, 1):
        line = raw.rstrip("\r\n").removeprefix("\ufeff")
        start = _RECORD_START.match(line)
        if pending and (start or len(pending) > MAX_RECORD_LINES):
            break
        if start and line.partition("|")[0] != item:
            item, short_forms = line.partition("|")[0], {}
        if start and start[1] in ("AA", "UA") and line.count("|") >= 4:
            short, long = line.split("|")[2:4]
            short_forms[long.lower()] = short
        elif pending or (start and start[1] == "MMI"):
            first_line = first_line if pending else number
            pending.append(line)  # MetaMapLite does not escape line breaks, so a record may go on.
            if "|" in line and (mentions := _parse_record("\n".join(pending), short_forms)):
                pending = []
                yield from mentions
        elif not start and (line.count("|") >= 7 or _OTHER_SEPARATOR.match(line)):
            raise CaueError(f'{source}: line {number}: expected "|MMI|" after the id. Run MetaMap with -N.')
    if pending:
        raise CaueError(f"{source}: line {first_line}: not a whole MMI record. The file is cut off or damaged.")


def _parse_record(record: str, short_forms: dict[str, str]) -> list[MmiMention] | None:
    if not (head := _HEAD.match(record)):
        return None
    fields = record[head.end() :].rsplit("|", 4)
    at = next((at for at in range(len(fields) - 2, 0, -1) if _POSITIONS.fullmatch(fields[at])), None)
    if at is None:
        return None
    has_location = at > 1 and '"' not in fields[at - 1]
    triggers = _parse_triggers("|".join(fields[: at - has_location]))
    if not triggers:
        return None
    item, name, concept_id, types = head.groups()
    chunks = re.split("[;^]", fields[at])
    by_length = {len(text): (text, negated) for text, negated in triggers}
    mentions: dict[tuple[tuple[int, int], ...], MmiMention] = {}
    for number, chunk in enumerate(chunks):
        for place in chunk.split("],["):
            spans = tuple(sorted((int(start), int(start) + int(size)) for start, size in _SPAN.findall(place)))
            if len(chunks) == len(triggers):
                text, negated = triggers[number]
            else:  # Old versions do not pair them.
                text, negated = by_length.get(sum(end - start + 1 for start, end in spans) - 1, triggers[0])
            abbreviated = short_forms.get(text.lower(), text)
            kinds = tuple(types.replace(",", " ").split())
            mentions.setdefault(spans, MmiMention(item, concept_id, name, kinds, spans, text, abbreviated, negated))
    return list(mentions.values())


def _parse_triggers(field: str) -> list[tuple[str, bool]]:
    """The matched text of each trigger, and whether it is negated."""
    triggers = []
    for part in _TRIGGER_MIDDLE.split(field)[1:]:
        if not (end := _TRIGGER_END.search(part) or _OLD_TRIGGER_END.search(part)):
            return []
        triggers.append((part[: end.start()].replace('""', '"'), end[1] == "1"))
    return triggers
