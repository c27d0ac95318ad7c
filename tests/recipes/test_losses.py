from math import exp, log

import pytest
import torch

from caue_ehr.recipes.paper.paper_model import Examples, PaperModel, matching_loss
from caue_ehr.recipes.paper.paper_settings import PaperSettings
from caue_ehr.recipes.pooled.pooled_model import PooledModel, softmax_loss
from caue_ehr.recipes.pooled.pooled_settings import PooledSettings, PoolingConfig


def accept(score):
    return -log(1 / (1 + exp(-score)))


def reject(score):
    return -log(1 - 1 / (1 + exp(-score)))


def test_matching_loss_is_the_binary_cross_entropy_of_the_counted_items():
    others = torch.tensor([[[1.0, 0.0], [0.0, -1.0], [9.0, 9.0]]])
    counted = torch.tensor([[True, True, False]])
    loss = matching_loss(torch.tensor([[1.0, 2.0]]), torch.tensor([[0.5, 1.0]]), others, counted)
    assert loss.item() == pytest.approx(accept(2.5) + reject(1) + reject(-2))


def test_softmax_loss_compares_cosines_with_rivals_only():
    patients = torch.tensor([[2.0, 0.0], [0.0, 1.0], [1.0, 0.0]])
    items = torch.tensor([[3.0, 4.0], [0.0, 5.0], [1.0, 0.0]])
    rivals = torch.tensor([[False, True, False], [True, False, True], [False, False, False]])
    expected = [-log(exp(1.2) / (exp(1.2) + exp(0))), -log(exp(2) / (exp(1.6) + exp(2) + exp(0))), 0]
    assert softmax_loss(patients, items, rivals, temperature=0.5).tolist() == pytest.approx(expected)


def test_the_terms_are_weighted_as_in_equation_5():
    gru, bert = (
        PaperModel(torch.nn.Identity(), torch.eye(1), table, PaperSettings()) for table in (torch.eye(1), None)
    )
    assert gru.loss_weights == pytest.approx({"concept": 0.3, "document": 0.7})
    assert bert.loss_weights == pytest.approx({"concept": 0.3, "document": 0.7, "masked": 0.03})


def test_the_papers_model_scores_each_patient_against_its_own_rows():
    patients, concepts = torch.tensor([[1.0], [5.0], [-2.0]]), torch.tensor([[0.5], [0.25], [-1.0]])
    matches = Examples(
        patients_B=torch.tensor([2, 0]),
        negatives_BK=torch.tensor([[1, -1], [0, 2]]),
        dropout_BD=torch.tensor([[1.0], [2.0], [1.0]]),
        concept_owners_C=torch.tensor([1]),
        concepts_CK=torch.tensor([[0, 2, -1]]),
    )
    snippets = torch.tensor([[0.1], [0.2], [0.3]])
    masked = torch.tensor([6.0, 3.0, 0.0]), torch.tensor([2.0, 1.0, 0.0])
    losses = PaperModel(torch.nn.Identity(), patients, concepts, PaperSettings()).losses((snippets, *masked), matches)

    first, second = accept(-0.2) + reject(-0.8), accept(0.4) + reject(0.1) + reject(0.3)
    assert losses["document"].item() == pytest.approx((first + second) / 2)
    assert losses["concept"].item() == pytest.approx((0 + accept(0.5) + reject(-1)) / 2)
    assert losses["masked"].item() == pytest.approx(3)


def test_the_default_recipe_skips_empty_views_and_the_same_person():
    own, empty = torch.eye(4), torch.eye(4) * torch.tensor([1.0, 1, 1, 0])
    losses = PooledModel({"features": own.numpy()}, PooledSettings(pooling=PoolingConfig(temperature=1))).losses(
        (own, own, own, empty), torch.tensor([7, 7, 8, 9])
    )
    with_rivals = {count: -log(exp(1) / (exp(1) + count)) for count in (1, 2, 3)}
    assert losses["document"].item() == pytest.approx((2 * with_rivals[2] + 2 * with_rivals[3]) / 4)
    assert losses["concept"].item() == pytest.approx((2 * with_rivals[1] + with_rivals[2]) / 3)
