"""What the loop asks of a network."""

from typing import Any, Self

import torch
from torch import Tensor, nn

from caue_ehr.features.ragged import Arrays


class Trainable(nn.Module):
    """`forward` encodes one worker's share of a batch, and returns tensors that have a row for each of its items."""

    def __init__(self, loss_weights: dict[str, float]) -> None:
        super().__init__()
        self.loss_weights = loss_weights

    def losses(self, encoded: tuple[Tensor, ...], targets: Any) -> dict[str, Tensor]:
        """The terms of the loss, by their names in `loss_weights`, given the rows of all workers."""
        raise NotImplementedError

    def weights(self) -> Arrays:
        return {name: tensor.detach().cpu().numpy().copy() for name, tensor in self.state_dict().items()}

    def with_weights(self, arrays: Arrays) -> Self:
        self.load_state_dict({name: torch.from_numpy(arrays[name]) for name in self.state_dict()})
        return self
