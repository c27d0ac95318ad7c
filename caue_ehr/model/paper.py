"""CAUE as published: a table of patients, trained against an encoder of snippets."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from caue_ehr.model.losses import matching_loss
from caue_ehr.model.rows import RowTable
from caue_ehr.model.transfer import send


@dataclass(frozen=True)
class Sequences:
    """N padded sequences of token ids. `lengths_N` and `answers_NT` stay on the CPU."""

    tokens_NT: Tensor
    lengths_N: Tensor
    answers_NT: Tensor | None = None
    """For BERT: the hidden token at each masked place, and -1 elsewhere."""


@dataclass(frozen=True)
class Matches:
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


class PaperModel(nn.Module):
    def __init__(self, encoder: nn.Module, patients: Tensor, concepts: Tensor | None) -> None:
        """Without a table of concepts, the encoder reads their names."""
        super().__init__()
        self.encoder = encoder
        self.patients = RowTable(patients)
        self.concepts = None if concepts is None else RowTable(concepts)

    def forward(self, sequences: Sequences) -> tuple[Tensor, ...]:
        """Each sequence's vector and, from BERT, the summed loss and the count of its masked words."""
        tokens_NT = send(sequences.tokens_NT, self.patients.vectors.device)
        if self.concepts is not None:
            return (self.encoder(tokens_NT, sequences.lengths_N),)
        return tuple(self.encoder(tokens_NT, sequences.lengths_N, sequences.answers_NT))

    def losses(self, encoded: tuple[Tensor, ...], matches: Matches) -> dict[str, Tensor]:
        vectors_ND, *masked = encoded
        device = vectors_ND.device
        patient_BD = self.patients(matches.patients_B)

        snippets = vectors_ND[: len(matches.dropout_BD)] * send(matches.dropout_BD, device)
        negatives_BK = send(matches.negatives_BK, device)
        others_BKD = nn.functional.embedding(negatives_BK.clamp(min=0), snippets)
        document_B = matching_loss(patient_BD, snippets[: len(patient_BD)], others_BKD, negatives_BK >= 0)

        rows_CK = matches.concepts_CK.clamp(min=0)
        concepts_CKD = (
            self.concepts(rows_CK) if self.concepts else nn.functional.embedding(send(rows_CK, device), vectors_ND)
        )
        owner_CD = nn.functional.embedding(send(matches.concept_owners_C, device), patient_BD)
        counted_CK = send(matches.concepts_CK[:, 1:] >= 0, device)
        concept_C = matching_loss(owner_CD, concepts_CKD[:, 0], concepts_CKD[:, 1:], counted_CK)

        # Equation 3 sums over a patient's concepts. Their mean would be drowned by the snippet, which is memorized.
        terms = {"document": document_B.mean(), "concept": concept_C.sum() / len(patient_BD)}
        if masked:
            terms["masked"] = masked[0].sum() / torch.clamp(masked[1].sum(), min=1)
        return terms
