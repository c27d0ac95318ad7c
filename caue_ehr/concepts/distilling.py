"""Word vectors from a pretrained encoder, for the files that the package ships. Only `make` targets run this."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def load_encoder() -> Any:
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(ENCODER, device="cpu")


def meant(encoder: Any, words: Sequence[str]) -> Tensor:
    """The encoder's vector of each word, read alone."""
    vectors_WH: Tensor = encoder.encode(words, batch_size=256, convert_to_tensor=True)
    return vectors_WH


def centred(vectors_WH: Tensor) -> Tensor:
    return normalize(vectors_WH - vectors_WH.mean(0))


def main_directions(views: Sequence[Tensor], dimensions: int) -> Tensor:
    """Several views of the same words, as the directions in which they vary most. The main one comes last."""
    joined_WH = torch.cat(list(views), 1)
    vectors_WD: Tensor = joined_WH @ torch.linalg.eigh(joined_WH.T @ joined_WH)[1][:, -dimensions:]
    return vectors_WD
