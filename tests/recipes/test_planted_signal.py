"""Each task alone must find the four kinds of patient in `ward_notes`, from weights that know nothing of them."""

import logging

import numpy as np
import pytest
import torch
from sklearn.preprocessing import normalize

from caue_ehr.features.lexicon import Lexicon
from caue_ehr.recipes.preparation import prepare
from caue_ehr.recipes.trainers import new_trainer

SHORT_SNIPPETS = {"snippets.min_tokens": 4, "snippets.max_tokens": 8}
TASKS = pytest.mark.parametrize("concept_weight", [0, 1], ids=["document", "concept"])
WORDS = {
    "heart": "furosemid orthopnea digoxin palpit echocardiogram edema",
    "lung": "asthma wheez albuterol cough pneumonia sputum",
    "kidney": "proteinuria dialysi hematuria oliguria uremia fistula",
    "brain": "epilepsi migrain aphasia tremor dementia vertigo",
}


def same_kind_share(vectors, kinds):
    """Among the five nearest. By chance it is under a quarter."""
    vectors, kinds = normalize(vectors), np.array(kinds)
    return (kinds[np.argsort(-vectors @ vectors.T)[:, 1:6]] == kinds[:, None]).mean()


@TASKS
@pytest.mark.parametrize("encoder", ["gru", "bert"])
def test_one_task_sorts_the_papers_rows_by_kind(ward_corpus, small_config, tmp_path, encoder, concept_weight):
    config = small_config(
        encoder, concept_weight=concept_weight, epochs=20 if encoder == "gru" else 10, batch_size=32, **SHORT_SNIPPETS
    )
    prepare(ward_corpus, config, tmp_path)
    trainer = new_trainer(tmp_path, config, torch.device("cpu"))
    kinds = [patient[:4] for patient in ward_corpus.patients["patient_id"].to_pylist()]
    assert same_kind_share(trainer.model.weights()["patients.vectors"], kinds) < 0.4
    trainer.finish()
    assert same_kind_share(trainer.model.weights()["patients.vectors"], kinds) > 0.7


@TASKS
def test_one_task_sorts_the_default_recipes_words_by_kind(ward_corpus, small_config, tmp_path, concept_weight):
    config = small_config("pooled", concept_weight=concept_weight, epochs=10, learning_rate=0.003)
    prepare(ward_corpus, config, tmp_path)
    trainer = new_trainer(tmp_path, config, torch.device("cpu"))
    torch.nn.init.normal_(trainer.model.features, std=0.01, generator=torch.Generator().manual_seed(0))
    kinds = {stem: kind for kind, stems in WORDS.items() for stem in stems.split()}
    rows = list(map(Lexicon.load(tmp_path / "model").words.index, kinds))
    assert same_kind_share(trainer.model.weights()["features"][rows], list(kinds.values())) < 0.4
    trainer.finish()
    assert same_kind_share(trainer.model.weights()["features"][rows], list(kinds.values())) > 0.5


@pytest.mark.parametrize(("changes", "warns"), [({}, True), (SHORT_SNIPPETS, False)])
def test_notes_that_make_one_snippet_are_warned_of(ward_corpus, small_config, tmp_path, caplog, changes, warns):
    with caplog.at_level(logging.WARNING):
        prepare(ward_corpus, small_config("gru", **changes), tmp_path)
    assert ("the recipe small-gru" in caplog.text) == warns
