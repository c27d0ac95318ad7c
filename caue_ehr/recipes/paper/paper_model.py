"""CAUE as published: a table of patients, trained against an encoder of snippets."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from caue_ehr.recipes.paper.paper_settings import PaperSettings
from caue_ehr.training.row_table import RowTable
from caue_ehr.training.trainable import Trainable
from caue_ehr.training.transfer import send


@dataclass(frozen=True)
class Sequences:
    """N padded sequences of token ids. `lengths_N` and `answers_NT` stay on the CPU."""

    tokens_NT: Tensor
    lengths_N: Tensor
    answers_NT: Tensor | None = None
    """For BERT: the hidden token at each masked place, and -1 elsewhere."""


@dataclass(frozen=True)
class Examples:
    """What B patients must accept and reject. The first B sequences of the batch are their own snippets."""

    patients_B: Tensor
    negatives_BK: Tensor
    """Rows of the batch's sequences, or -1 for none."""
    dropout_BD: Tensor
    """A factor for each number of the first sequences' vectors, drawn once so that every worker applies the same."""
    concept_owners_C: Tensor
    """For each of C concept examples, an index below B."""
    concepts_CK: Tensor
    """The own concept, then the negatives: rows of the concept table or, for BERT, of the batch's sequences."""


class PaperModel(Trainable):
    def __init__(self, encoder: nn.Module, patients: Tensor, concepts: Tensor | None, config: PaperSettings) -> None:
        """Without a table of concepts, the encoder reads their names."""
        weights = {"concept": config.concept_weight, "document": 1 - config.concept_weight}  # Equation 5
        super().__init__(weights | ({"masked": config.mask_weight} if concepts is None else {}))
        self.encoder = encoder
        self.patients = RowTable(patients)
        self.concepts = None if concepts is None else RowTable(concepts)

    def forward(self, sequences: Sequences) -> tuple[Tensor, ...]:
        """Each sequence's vector and, from BERT, the summed loss and the count of its masked words."""
        tokens_NT = send(sequences.tokens_NT, self.patients.vectors.device)
        if self.concepts is not None:
            return (self.encoder(tokens_NT, sequences.lengths_N),)
        return tuple(self.encoder(tokens_NT, sequences.lengths_N, sequences.answers_NT))

    def losses(self, encoded: tuple[Tensor, ...], examples: Examples) -> dict[str, Tensor]:
        vectors_ND, *masked = encoded
        device = vectors_ND.device
        patient_BD = self.patients(examples.patients_B)

        snippets = vectors_ND[: len(examples.dropout_BD)] * send(examples.dropout_BD, device)
        negatives_BK = send(examples.negatives_BK, device)
        others_BKD = nn.functional.embedding(negatives_BK.clamp(min=0), snippets)
        document_B = matching_loss(patient_BD, snippets[: len(patient_BD)], others_BKD, negatives_BK >= 0)

        rows_CK = examples.concepts_CK.clamp(min=0)
        concepts_CKD = (
            self.concepts(rows_CK) if self.concepts else nn.functional.embedding(send(rows_CK, device), vectors_ND)
        )
        owner_CD = nn.functional.embedding(send(examples.concept_owners_C, device), patient_BD)
        counted_CK = send(examples.concepts_CK[:, 1:] >= 0, device)
        concept_C = matching_loss(owner_CD, concepts_CKD[:, 0], concepts_CKD[:, 1:], counted_CK)

        # Equation 3 sums over a patient's concepts. Their mean would be drowned by the snippet, which is memorized.
        terms = {"document": document_B.mean(), "concept": concept_C.sum() / len(patient_BD)}
        if masked:
            terms["masked"] = masked[0].sum() / torch.clamp(masked[1].sum(), min=1)
        return terms


def matching_loss(patient_BD: Tensor, own_BD: Tensor, others_BKD: Tensor, counted_BK: Tensor) -> Tensor:
    """Equations 2 and 4: each patient's logistic loss of accepting its own item and rejecting K others."""
    own_B = (patient_BD * own_BD).sum(-1)
    others_BK = (patient_BD[:, None] * others_BKD).sum(-1)
    return F.softplus(-own_B) + (F.softplus(others_BK) * counted_BK).sum(-1)
