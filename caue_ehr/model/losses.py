"""The losses. B counts examples, K negatives and D dimensions."""

import torch
from torch import Tensor
from torch.nn import functional as F


def matching_loss(patient_BD: Tensor, own_BD: Tensor, others_BKD: Tensor, counted_BK: Tensor) -> Tensor:
    """Equations 2 and 4, for each example: a patient accepts its own item and rejects the others that are counted."""
    own_B = (patient_BD * own_BD).sum(-1)
    others_BK = (patient_BD[:, None] * others_BKD).sum(-1)
    return F.softplus(-own_B) + (F.softplus(others_BK) * counted_BK).sum(-1)


def softmax_loss(patient_BD: Tensor, own_BD: Tensor, rivals_BB: Tensor, temperature: float) -> Tensor:
    """For each example: by cosine, a patient picks its own item from those of its rivals in the batch."""
    scores_BB = F.normalize(patient_BD, dim=1) @ F.normalize(own_BD, dim=1).T / temperature
    own = torch.eye(len(scores_BB), dtype=torch.bool, device=scores_BB.device)
    return -scores_BB.masked_fill(~(rivals_BB | own), -torch.inf).log_softmax(1).diagonal()


def joint_loss(terms: dict[str, Tensor], concept_weight: float, mask_weight: float) -> Tensor:
    """Equation 5."""
    loss = concept_weight * terms["concept"] + (1 - concept_weight) * terms["document"]
    return loss + mask_weight * terms["masked"] if "masked" in terms else loss
