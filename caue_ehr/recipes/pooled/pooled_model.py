"""The default recipe: a patient's vector is a weighted sum of the vectors of its words and concepts.

Snippets and sets of concepts are pooled from the same table, so the paper's two tasks train one encoder, and a
patient that the model has never seen gets a vector the same way as any other.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from caue_ehr.features.ragged import Arrays
from caue_ehr.recipes.pooled.pooled_settings import PooledSettings
from caue_ehr.training.trainable import Trainable
from caue_ehr.training.transfer import send


@dataclass(frozen=True)
class Bags:
    """Weighted features of four views of each of N patients, one view after another.

    The views are a random snippet, the rest of the notes, all words, and all concepts.
    """

    features: Tensor
    weights: Tensor
    views: Tensor
    starts_4N: Tensor


class _Pool(torch.autograd.Function):
    """The gradient of a sum over bags is a sum over bags too, and that kernel is far quicker than torch's backward."""

    @staticmethod
    def forward(context: Any, table_FD: Tensor, bags: Bags) -> Tensor:
        features, weights, views, starts_4N = (
            send(part, table_FD.device) for part in (bags.features, bags.weights, bags.views, bags.starts_4N)
        )
        context.entries, context.feature_count = (features, weights, views), len(table_FD)
        return F.embedding_bag(features, table_FD.detach(), starts_4N, mode="sum", per_sample_weights=weights)

    @staticmethod
    def backward(context: Any, gradient_VD: Tensor) -> tuple[Tensor, None]:
        features, weights, views = context.entries
        features, order = features.sort(stable=True)
        every_F = torch.arange(context.feature_count, dtype=features.dtype, device=features.device)
        starts_F = torch.searchsorted(features, every_F, out_int32=True)
        sums_FD = F.embedding_bag(
            views[order], gradient_VD.contiguous(), starts_F, mode="sum", per_sample_weights=weights[order]
        )
        return sums_FD, None


class PooledModel(Trainable):
    def __init__(self, arrays: Arrays, config: PooledSettings) -> None:
        super().__init__({"concept": config.concept_weight, "document": 1 - config.concept_weight})
        self.features = nn.Parameter(torch.tensor(arrays["features"]))
        # Adam moves every weight alike, so a factor on a dimension is a factor on its learning rate.
        self.paces_D: Tensor
        self.register_buffer("paces_D", torch.tensor(arrays.get("paces", 1)), persistent=False)
        self.temperature = config.pooling.temperature

    def forward(self, bags: Bags) -> tuple[Tensor, ...]:
        pooled: Tensor = _Pool.apply(self.features, bags)  # type: ignore[no-untyped-call]
        return (pooled * self.paces_D).chunk(4)

    def losses(self, encoded: tuple[Tensor, ...], subjects_B: Tensor) -> dict[str, Tensor]:
        """The document loss matches a snippet to the rest of its notes, and the concept loss words to concepts."""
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


def softmax_loss(patient_BD: Tensor, own_BD: Tensor, rivals_BB: Tensor, temperature: float) -> Tensor:
    """For each patient, the cross-entropy of its own item against its rivals' items, by cosine."""
    scores_BB = F.normalize(patient_BD, dim=1) @ F.normalize(own_BD, dim=1).T / temperature
    own = torch.eye(len(scores_BB), dtype=torch.bool, device=scores_BB.device)
    return -scores_BB.masked_fill(~(rivals_BB | own), -torch.inf).log_softmax(1).diagonal()
