"""Concept-aware patient embeddings from clinical notes."""

from pathlib import Path
from typing import TYPE_CHECKING

from caue_ehr.errors import CaueError

if TYPE_CHECKING:
    from caue_ehr.embed.embedder import Embedder
    from caue_ehr.search.index import Index

__all__ = ["CaueError", "load", "load_index"]


def load(folder: Path | str) -> "Embedder":
    """The model in a folder from `caue train`. It needs no Spark, Ray or Java."""
    from caue_ehr.embed.embedder import load_embedder

    return load_embedder(folder)


def load_index(run: Path | str, corpus: Path | str | None = None, embeddings: Path | str | None = None) -> "Index":
    """A run's patients, ready to be searched with `similar`. `corpus` and `embeddings` name other patients."""
    from caue_ehr.search import loading

    return loading.load_index(Path(run), Path(corpus) if corpus else None, Path(embeddings) if embeddings else None)
