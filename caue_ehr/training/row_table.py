"""A table of vectors of which a step touches only a few rows."""

import torch
from torch import Tensor, nn

from caue_ehr.training.transfer import send


class RowTable(nn.Module):
    """Gradients go to the rows that were last looked up, so a step's cost does not grow with the table."""

    vectors: Tensor

    def __init__(self, vectors: Tensor) -> None:
        super().__init__()
        self.register_buffer("vectors", vectors)
        self.touched: tuple[Tensor, Tensor] | None = None
        """The distinct rows of the last look-up, and the copy of their vectors that receives the gradient."""

    def forward(self, rows: Tensor) -> Tensor:
        """`rows` stays on the CPU, where finding the distinct ones does not make a GPU wait."""
        distinct, inverse = (send(part, self.vectors.device) for part in torch.unique(rows, return_inverse=True))
        self.touched = distinct, self.vectors[distinct].requires_grad_()
        return nn.functional.embedding(inverse, self.touched[1])
