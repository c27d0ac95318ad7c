"""The default recipe: a patient's vector is a weighted sum of the vectors of its words and concepts.

Snippets and sets of concepts are pooled from the same table, so the paper's two tasks train one encoder, and a
patient that the model has never seen gets a vector the same way as any other.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from caue_ehr.model.losses import softmax_loss
from caue_ehr.model.transfer import send


@dataclass(frozen=True)
class Bags:
    """Weighted features of four views of each of N patients, one view after another.

    The views are a random snippet, the rest of the notes, all words, and all concepts.
    """

    features: Tensor
    weights: Tensor
    starts_4N: Tensor


class PooledModel(nn.Module):
    def __init__(self, features_FD: Tensor, temperature: float) -> None:
        super().__init__()
        self.features = nn.Parameter(features_FD)
        self.temperature = temperature

    def forward(self, bags: Bags) -> tuple[Tensor, ...]:
        features, weights, starts = (
            send(part, self.features.device) for part in (bags.features, bags.weights, bags.starts_4N)
        )
        pooled = nn.functional.embedding_bag(features, self.features, starts, mode="sum", per_sample_weights=weights)
        return pooled.chunk(4)

    def losses(self, encoded: tuple[Tensor, ...], subjects_B: Tensor) -> dict[str, Tensor]:
        """A patient is never shown what it must pick: its snippet is held back, and so are its concepts."""
        snippet_BD, rest_BD, words_BD, concepts_BD = encoded
        others_BB = send(subjects_B[:, None] != subjects_B, snippet_BD.device)
        return {
            "document": self._pick_each_other(rest_BD, snippet_BD, others_BB),
            "concept": self._pick_each_other(words_BD, concepts_BD, others_BB),
        }

    def _pick_each_other(self, patient_BD: Tensor, own_BD: Tensor, others_BB: Tensor) -> Tensor:
        present_B = patient_BD.any(1) & own_BD.any(1)  # One sentence cannot be split, and some notes name no concept.
        rivals_BB = others_BB & present_B
        losses_B = softmax_loss(patient_BD, own_BD, rivals_BB, self.temperature)
        losses_B = losses_B + softmax_loss(own_BD, patient_BD, rivals_BB, self.temperature)
        return (losses_B * present_B).sum() / (2 * torch.clamp(present_B.sum(), min=1))
