from collections import Counter
from pathlib import Path

import pytest

from caue_ehr.config.load import load_config
from caue_ehr.errors import CaueError
from caue_ehr.jobs.table_runs import plan_runs
from caue_ehr.jobs.tables_settings import TablesConfig


def planned(*overrides):
    return plan_runs(load_config(TablesConfig, None, overrides), Path("corpus"), Path("runs"))


def test_every_method_runs_on_three_seeds_except_the_one_without_randomness():
    counts = Counter(run.method for run in planned())
    # The default recipe, 4 rows of Table 4 for 2 encoders, 6 baselines, 5 with concepts, lsa and sentence.
    assert len(counts) == 1 + 4 * 2 + 6 + 5 + 2
    assert counts.pop("sentence") == 1
    assert set(counts.values()) == {3}
    assert [run.config.seed for run in planned("methods=[lsa]")] == [0, 1, 2]


def test_the_ablations_turn_off_what_their_names_lack():
    runs = planned("methods=[caue-gru*]", "seeds=1")
    assert {run.method: (run.config.counterfactuals, run.config.concept_weight) for run in runs} == {
        "caue-gru": (True, 0.3),
        "caue-gru-none": (False, 0),
        "caue-gru-ct": (True, 0),
        "caue-gru-cc": (False, 0.3),
    }


def test_settings_reach_the_runs_that_they_are_for_and_no_others():
    settings = ["bert.model=tiny", "word_vectors=bio.bin", "paper_gru.learning_rate=2e-3", "baselines.epochs=2"]
    config = {run.method: run.config for run in planned(*settings)}
    assert (config["caue-bert-ct"].bert.model, config["caue-bert-ct"].learning_rate) == ("tiny", 3e-5)
    assert (config["caue-gru-cc"].words.vectors, config["caue-gru-cc"].learning_rate) == ("bio.bin", 2e-3)
    assert (config["usr2vec"].words.vectors, config["usr2vec"].epochs) == ("bio.bin", 2)
    assert config["caue"] == planned("methods=[caue]")[-1].config


def test_methods_can_be_skipped_and_an_unknown_one_is_refused():
    assert {run.method for run in planned("methods=[caue*]", "skip=[caue-*-*]")} == {"caue", "caue-gru", "caue-bert"}
    with pytest.raises(CaueError, match='"word2vec" matches no method'):
        planned("methods=[word2vec]")


def test_the_small_recipes_take_the_place_of_the_papers():
    config = {run.method: run.config for run in planned("recipes=small", "paper_gru.epochs=9")}
    assert [config[name].snippets.max_tokens for name in ("caue-gru-ct", "caue-bert")] == [16, 32]
    assert (config["caue-gru-ct"].epochs, config["caue-gru-ct"].concept_weight) == (9, 0)
    with pytest.raises(CaueError, match=r"recipes.*paper or small"):
        planned("recipes=tiny")
