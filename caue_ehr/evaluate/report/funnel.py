"""From what was read to what the corpus holds."""

import re
from dataclasses import dataclass

from caue_ehr.corpus.manifest import CorpusManifest

# The manifest's reasons for dropping a row begin with what was dropped.
UNITS = {"notes": r"(\w+ )?notes\b", "patients": r"(admissions|patients)\b"}


@dataclass(frozen=True)
class Funnel:
    unit: str
    kept: int
    dropped: dict[str, int]

    @property
    def read(self) -> int:
        return self.kept + sum(self.dropped.values())


def funnels(manifest: CorpusManifest) -> tuple[list[Funnel], dict[str, int]]:
    """One for notes and one for patients, and the dropped rows that are neither."""
    rest = dict(manifest.dropped)
    found = [
        Funnel(
            unit, getattr(manifest.statistics, unit), {why: rest.pop(why) for why in list(rest) if re.match(start, why)}
        )
        for unit, start in UNITS.items()
    ]
    return found, rest
