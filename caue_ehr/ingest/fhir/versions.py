"""Which version of a resource holds, whatever the order of the files."""

from collections.abc import Collection, Iterator

from caue_ehr.errors import CaueError
from caue_ehr.ingest.engine import Row
from caue_ehr.ingest.fhir.datatypes import FILE
from caue_ehr.ingest.fhir.resource_rows import IN_ERROR, NOTE_KINDS, UNCONFIRMED, VERSION
from caue_ehr.ingest.source_rows import Dropped

DRAFT, FINAL, REVISED, WITHDRAWN, DELETED = range(5)
STAGES = {
    **dict.fromkeys(["registered", "partial", "preliminary", "planned", "arrived", "in-progress", *UNCONFIRMED], DRAFT),
    **dict.fromkeys(["amended", "corrected", "appended", "superseded", "refuted", "cancelled"], REVISED),
    **dict.fromkeys(["completed", "stopped", "not-done"], REVISED),
    IN_ERROR: WITHDRAWN,
}
"""A status only moves down this list, so it orders the versions of a server that does not date them."""
OUTDATED = "outdated"
"""The kind of a row that counts a note's version that does not hold."""


def stage(statuses: Collection[str]) -> int:
    return max((STAGES[status] for status in statuses if status in STAGES), default=FINAL)


def current_version(versions: list[Row], addition: int) -> Iterator[Row]:
    """The one that holds, and a row to count for each other version of a note that was not counted before."""
    current = _latest(versions) if len(versions) > 1 else versions[0]
    yield current
    is_deleted = current["stage"] == DELETED
    for row in versions:
        is_uncounted = row["addition"] == addition or (is_deleted and not row["dropped"])
        if row is not current and row["kind"] in NOTE_KINDS and row["stage"] != DELETED and is_uncounted:
            yield {"kind": OUTDATED, "dropped": (Dropped.DELETED if is_deleted else Dropped.RESENT).value}


def _latest(versions: list[Row]) -> Row:
    """Each criterion counts only if all versions that are still left have it."""
    ranked = [(row | {"is_withdrawn": (row["stage"] or 0) >= WITHDRAWN}, row) for row in versions]
    for criterion in ("updated", "version", "is_withdrawn", "addition", "stage", "time"):
        if None not in (values := [rank[criterion] for rank, _ in ranked]):
            ranked = [pair for pair, value in zip(ranked, values, strict=True) if value == max(values)]
    first, *others = sorted((row for _, row in ranked), key=lambda row: (row["file"] or "", row["row"] or 0))
    for other in others:
        if not ranked[0][0]["is_withdrawn"] and _content(other) != _content(first):
            raise CaueError(
                f"{first['file']}: line {first['row']}, and {other['file']}: line {other['row']}: two versions of one "
                f"{first['kind']} differ, and no meta.lastUpdated shows the later. "
                "Build from the earlier export, and give the later one with --add."
            )
    return first


def _content(row: Row) -> Row:
    """Each download gives an attached file another name."""
    attachments = [own for own in row["attachments"] or () if not (own["link"] or "").startswith(f"{FILE}/")]
    return row | dict.fromkeys(VERSION.names) | {"attachments": attachments}
