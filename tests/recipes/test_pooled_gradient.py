import numpy as np
import torch

from caue_ehr.recipes.pooled.pooled_model import Bags, _Pool
from caue_ehr.recipes.pooled.sparse_sums import BLOCK_ROWS


def test_pooling_has_the_sums_and_gradient_of_a_plain_product():
    """The second bag is empty, and the first feature, the last and a whole block are in none."""
    generator, size = torch.Generator().manual_seed(0), 2 * BLOCK_ROWS + 5
    features, views = torch.tensor([3, 1, 1, BLOCK_ROWS - 1, size - 2]).int(), torch.tensor([0, 0, 2, 2, 3])
    weights, table, pull = (torch.randn(shape, generator=generator) for shape in ((5,), (size, 3), (4, 3)))
    dense = torch.zeros(4, size).index_put((views, features), weights)
    bags = Bags.of(features.numpy(), weights.numpy(), np.array([2, 0, 2, 1]), size)
    pooled = _Pool.apply(table.requires_grad_(), bags, torch.ones(size, 3))
    torch.testing.assert_close(pooled, dense @ table)
    torch.testing.assert_close(torch.autograd.grad(pooled, table, pull)[0], dense.T @ pull)
