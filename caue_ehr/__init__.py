"""Concept-aware patient embeddings from clinical notes."""

from pathlib import Path
from typing import TYPE_CHECKING

from caue_ehr.errors import CaueError

if TYPE_CHECKING:
    from caue_ehr.embed.embedder import Embedder

__all__ = ["CaueError", "load"]


def load(folder: Path | str) -> "Embedder":
    """The model in a folder from `caue train`. It needs no Spark, Ray or Java."""
    from caue_ehr.embed.embedder import load_embedder

    return load_embedder(folder)
