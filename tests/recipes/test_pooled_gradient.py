import torch

from caue_ehr.recipes.pooled.pooled_model import Bags, _Pool


def test_pooling_has_the_sums_and_gradient_of_a_plain_product():
    """The second view is empty, and the first and last features are in none."""
    generator = torch.Generator().manual_seed(0)
    features, views, starts = (torch.tensor(own).int() for own in ([3, 1, 1, 2, 3], [0, 0, 2, 2, 3], [0, 2, 2, 4]))
    weights, table, pull = (torch.randn(shape, generator=generator) for shape in ((5,), (5, 3), (4, 3)))
    dense = torch.zeros(4, 5).index_put((views, features), weights)
    pooled = _Pool.apply(table.requires_grad_(), Bags(features, weights, views, starts))
    torch.testing.assert_close(pooled, dense @ table)
    torch.testing.assert_close(torch.autograd.grad(pooled, table, pull)[0], dense.T @ pull)
