"""The default recipe: a patient's vector is a weighted sum of the vectors of its words and concepts.

Snippets and sets of concepts are pooled from the same table, so the paper's two tasks train one encoder, and a
patient that the model has never seen gets a vector the same way as any other.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from caue_ehr.features.ragged import Arrays, Floats, Ints, offsets_of, owners
from caue_ehr.recipes.pooled.pooled_settings import PooledSettings
from caue_ehr.recipes.pooled.sparse_sums import Sums, in_blocks, product
from caue_ehr.training.trainable import Trainable
from caue_ehr.training.transfer import send


@dataclass(frozen=True)
class Bags:
    """Weighted features in eight bags for each of N patients, one kind of bag after another.

    Six hold whole counts: the words and the concepts that are in the snippet alone, in the rest of the notes alone,
    and in both. The last two share those in both between snippet and rest. So most features are looked up once.
    """

    by_bag: list[Sums]
    by_feature: list[Sums]
    """The same matrix transposed."""

    @classmethod
    def of(cls, features: Ints, weights: Floats, lengths_8N: Ints, feature_count: int) -> "Bags":
        keys = features.astype(np.int64) << 32
        keys |= np.arange(len(keys), dtype=np.int32)
        keys.sort()  # By feature, and then by place
        starts_F = np.searchsorted(keys, np.arange(feature_count + 1) << 32)
        keys &= 0xFFFFFFFF
        bags = owners(lengths_8N, np.int32).take(keys)
        return cls(in_blocks(features, weights, offsets_of(lengths_8N)), in_blocks(bags, weights.take(keys), starts_F))


class _Pool(torch.autograd.Function):
    """The gradient of a sum over bags is a sum over bags too, and that kernel is far quicker than torch's backward.

    It is written into the same memory at every step. A fresh table costs more in page faults than to fill.
    """

    @staticmethod
    def forward(context: Any, table_FD: Tensor, bags: Bags, gradient_FD: Tensor) -> Tensor:
        context.blocks, context.gradient_FD = bags.by_feature, gradient_FD
        return product(bags.by_bag, table_FD.detach())

    @staticmethod
    def backward(context: Any, gradient_VD: Tensor) -> tuple[Tensor, None, None]:
        gradient_VD, sizes = gradient_VD.contiguous(), [len(block.starts) for block in context.blocks]
        for rows, block in zip(context.gradient_FD.split(sizes), context.blocks, strict=True):
            rows.copy_(block.times(gradient_VD))
        return context.gradient_FD.detach(), None, None


class PooledModel(Trainable):
    def __init__(self, arrays: Arrays, config: PooledSettings) -> None:
        super().__init__({"concept": config.concept_weight, "document": 1 - config.concept_weight})
        self.features = nn.Parameter(torch.tensor(arrays["features"]))
        # Adam moves every weight alike, so a factor on a dimension is a factor on its learning rate.
        self.paces_D: Tensor
        self.register_buffer("paces_D", torch.tensor(arrays.get("paces", 1)), persistent=False)
        self.gradient_FD: Tensor
        self.register_buffer("gradient_FD", torch.zeros_like(self.features), persistent=False)
        # Topics move all stems of like meaning together, also those that no training patient has.
        self.topics = nn.Parameter(torch.tensor(arrays["topics"])) if "topics" in arrays else None
        self.feature_topics: Tensor
        self.topic_paces: Tensor
        for name in ("feature_topics", "topic_paces"):
            self.register_buffer(name, torch.tensor(arrays.get(name, 0)), persistent=False)
        self.temperature = config.pooling.temperature

    def forward(self, bags: Bags) -> tuple[Tensor, ...]:
        """Four views of each patient: a random snippet, the rest of the notes, all words, and all concepts."""
        pooled: Tensor = _Pool.apply(self.features, bags, self.gradient_FD)  # type: ignore[no-untyped-call]
        pooled = pooled * self.paces_D
        if self.topics is not None:
            topics_VT = product(bags.by_bag, self.feature_topics)
            pooled[:, : len(self.topic_paces)] += topics_VT @ (self.topics * self.topic_paces)
        snippet_2BD, rest_2BD, both_2BD, shared_2BD = pooled.unflatten(0, (4, 2, -1))
        words_BD, concepts_BD = snippet_2BD + rest_2BD + both_2BD
        return snippet_2BD.sum(0) + shared_2BD[0], rest_2BD.sum(0) + shared_2BD[1], words_BD, concepts_BD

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
