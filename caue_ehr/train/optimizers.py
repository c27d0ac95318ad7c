"""Each recipe's optimizer, and its counterpart for tables of which a step touches few rows."""

import torch
from torch import Tensor

from caue_ehr.config.train import TrainConfig
from caue_ehr.model.build import Model
from caue_ehr.model.rows import RowTable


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
    def __init__(self, model: Model, config: TrainConfig) -> None:
        rate = config.learning_rate
        self.dense: torch.optim.Optimizer
        if config.encoder == "gru":
            self.dense, decay = torch.optim.RMSprop(model.parameters(), rate), 0.99
        elif config.encoder == "bert":
            # Under AdamW, a row that is touched once drifts on by its momentum. RMSprop with AdamW's decay moves it
            # as far at once, without a pass over all patients at every step.
            self.dense, decay = torch.optim.AdamW(model.parameters(), rate, fused=True), 0.999
        else:
            self.dense, decay = torch.optim.Adam(model.parameters(), rate, fused=True), 0.999
        self.tables = [RowRMSprop(table, rate, decay) for table in model.modules() if isinstance(table, RowTable)]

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
