"""A torch optimizer, and its counterpart for tables of which a step touches few rows."""

import torch
from torch import Tensor, nn

from caue_ehr.training.row_table import RowTable


class RowRMSprop:
    """`torch.optim.RMSprop` on the touched rows alone, with the same result.

    An untouched row would not move, and its mean square would only decay, which is caught up on its next visit.
    """

    def __init__(self, table: RowTable, learning_rate: float, decay: float) -> None:
        self.table, self.learning_rate, self.decay = table, learning_rate, decay
        self.state: dict[str, Tensor] = {
            "mean_square": torch.zeros_like(table.vectors),
            "last_step": table.vectors.new_zeros(len(table.vectors), dtype=torch.int64),
            "step": table.vectors.new_zeros((), dtype=torch.int64),
        }

    @torch.no_grad()
    def step(self) -> None:
        step = self.state["step"].add_(1)
        if self.table.touched is None or (gradient := self.table.touched[1].grad) is None:
            return
        rows = self.table.touched[0]
        mean_square = self.state["mean_square"][rows] * self.decay ** (step - self.state["last_step"][rows])[:, None]
        mean_square.addcmul_(gradient, gradient, value=1 - self.decay)
        self.state["mean_square"][rows] = mean_square
        self.state["last_step"][rows] = step
        self.table.vectors[rows] -= self.learning_rate * gradient / (mean_square.sqrt() + 1e-8)
        self.table.touched = None


class Optimizers:
    def __init__(self, model: nn.Module, dense: torch.optim.Optimizer, row_decay: float) -> None:
        self.dense, self.learning_rate = dense, dense.defaults["lr"]
        tables = (table for table in model.modules() if isinstance(table, RowTable))
        self.tables = [RowRMSprop(table, self.learning_rate, row_decay) for table in tables]

    def step(self) -> None:
        self.dense.step()
        self.dense.zero_grad()
        for table in self.tables:
            table.step()

    def state(self) -> dict[str, Tensor]:
        groups = {f"dense.{number}": state for number, state in self.dense.state_dict()["state"].items()}
        groups |= {f"table.{number}": table.state for number, table in enumerate(self.tables)}
        return {f"{group}.{key}": value for group, state in groups.items() for key, value in state.items()}

    def load_state(self, saved: dict[str, Tensor]) -> None:
        dense: dict[int, dict[str, Tensor]] = {}
        for name, value in saved.items():
            kind, number, key = name.split(".")
            if kind == "dense":
                dense.setdefault(int(number), {})[key] = value
            else:
                self.tables[int(number)].state[key].copy_(value)
        self.dense.load_state_dict(self.dense.state_dict() | {"state": dense})


def adam(model: nn.Module, learning_rate: float) -> Optimizers:
    return Optimizers(model, torch.optim.Adam(model.parameters(), learning_rate, fused=True), row_decay=0.999)
