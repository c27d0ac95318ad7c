import itertools
import statistics

import pytest

from caue_ehr.config.load import load_config
from caue_ehr.config.sweep import SweepConfig
from caue_ehr.errors import CaueError
from caue_ehr.jobs.sweep_space import points


def planned(recipe=None, *overrides):
    return points(load_config(SweepConfig, recipe, overrides))


def test_the_ablation_has_the_papers_four_rows_for_each_encoder():
    rows = [(p.config.encoder, p.config.counterfactuals, p.config.concept_weight) for p in planned("sweep-ablation")]
    assert sorted(rows) == sorted(itertools.product(["gru", "bert"], [False, True], [0, 0.3]))


def test_the_gru_sweep_spans_the_papers_learning_rates():
    configs = [point.config for point in planned("sweep-paper-gru", "train.epochs=3")]
    assert {config.learning_rate for config in configs} == {1e-6, 1e-5, 1e-4}
    assert {(config.encoder, config.epochs, config.batch_size) for config in configs} == {("gru", 3, 16)}
    assert len(set(configs)) == 9


def test_random_draws_repeat_with_their_seed_and_are_even_on_a_log_scale():
    rates = [point.config.learning_rate for point in planned("sweep-paper-bert", "trials=100")]
    assert all(1e-6 <= rate <= 1e-4 for rate in rates)
    assert 5e-6 < statistics.median(rates) < 2e-5
    assert planned("sweep-paper-bert") == planned("sweep-paper-bert") != planned("sweep-paper-bert", "seed=1")


def test_any_nested_setting_can_be_searched_and_numbers_may_be_written_as_1e_3():
    found = planned(None, "space.words.limit=[10, 20]", "space.learning_rate=[1e-3]")
    assert [str(point) for point in found] == [f"words.limit={limit} learning_rate=0.001" for limit in (10, 20)]


def test_a_random_search_draws_no_combination_twice():
    assert sorted(p.config.seed for p in planned(None, "search=random", "space.seed=[1, 2, 3]")) == [1, 2, 3]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["space.lerning_rate=[0.1]"], 'Did you mean "learning_rate"'),
        (["space.concept_weight=[0.5, 2]"], "concept_weight must be from 0 to 1"),
        (["space.concept_weight=0.5"], "expected a list of values"),
        (["space.concept_weight=[]"], "expected a list of values"),
        (["space.concept_weight={uniform: [0, 1]}"], "a grid needs a list"),
        (["search=random", "space.learning_rate={loguniform: [0, 1]}"], "expected 0 < low < high"),
        (["search=random", "space.learning_rate={uniform: [1]}"], "expected two numbers"),
        (["space.split.seed=[0, 1]"], "compared on the same subjects"),
        (["space.recipe=[paper-lstm]"], "no such config file or recipe"),
        (["train.epoch=3"], 'train: unknown key "epoch"'),
        ([f"space.{key}={list(range(2, 400, 2))}" for key in ("seed", "epochs", "dimensions")], "the limit is 1,000"),
    ],
)
def test_a_bad_space_is_refused_with_its_cause(overrides, message):
    with pytest.raises(CaueError, match=message):
        planned(None, *overrides)
