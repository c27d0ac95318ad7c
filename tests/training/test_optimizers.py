import torch

from caue_ehr.training.optimizers import RowRMSprop
from caue_ehr.training.row_table import RowTable


def test_updating_touched_rows_equals_rmsprop_on_the_whole_table():
    torch.manual_seed(0)
    dense = torch.randn(30, 4, requires_grad=True)
    table = RowTable(dense.detach().clone())
    plain, by_rows = torch.optim.RMSprop([dense], 0.01), RowRMSprop(table, 0.01, decay=0.99)
    for _ in range(60):
        rows, target = torch.randint(30, (5,)), torch.randn(5, 4)
        plain.zero_grad()
        for vectors in (dense[rows], table(rows)):
            (vectors - target).square().sum().backward()
        plain.step()
        by_rows.step()
    torch.testing.assert_close(table.vectors, dense.detach())
