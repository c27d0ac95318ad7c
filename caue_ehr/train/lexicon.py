"""The words and concepts that a model knows."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

LEXICON = "lexicon.json"


@dataclass(frozen=True)
class Lexicon:
    words: list[str]
    """Tokens for the GRU, stems for the default recipe, and none for BERT, which brings its own."""
    concepts: list[str]
    concept_names: list[str]

    def save(self, folder: Path) -> None:
        (folder / LEXICON).write_text(json.dumps(asdict(self)), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Lexicon":
        return cls(**json.loads((folder / LEXICON).read_text(encoding="utf-8")))


def most_frequent(counts: Mapping[str, float], limit: int) -> list[str]:
    """Ties go by spelling, so that the order in which a corpus is read does not matter."""
    frequent = (key for key, count in counts.items() if count > 0)
    return sorted(frequent, key=lambda key: (-round(counts[key], 3), key))[:limit]
