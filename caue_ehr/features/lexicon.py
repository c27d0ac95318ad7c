"""The words and concepts that a model knows."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from caue_ehr.storage.damage import stored_file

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
        with stored_file(folder / LEXICON) as path:
            lexicon = cls(**json.loads(path.read_bytes()))
            if not all(isinstance(own, list) and set(map(type, own)) <= {str} for own in vars(lexicon).values()):
                raise ValueError("expected lists of words, concepts and names")
        return lexicon


def most_frequent(counts: Mapping[str, float], limit: int) -> list[str]:
    """The keys with the highest counts, from the highest down.

    Ties go by spelling, so that the order in which a corpus is read does not matter.
    """
    frequent = (key for key, count in counts.items() if count > 0)
    return sorted(frequent, key=lambda key: (-round(counts[key], 3), key))[:limit]
