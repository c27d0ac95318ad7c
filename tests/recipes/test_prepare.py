import numpy as np
import pytest

from caue_ehr.config.split import SplitConfig
from caue_ehr.errors import CaueError
from caue_ehr.features.lexicon import Lexicon
from caue_ehr.ingest.splitting import assign_split
from caue_ehr.recipes.preparation import prepare
from caue_ehr.storage.embeddings import read_embeddings


def result(run):
    return read_embeddings(run / "embeddings.parquet")


@pytest.mark.parametrize("encoder", ["pooled", "gru"])
def test_held_out_patients_shape_nothing(write_corpus, ward_corpus, ward_notes, small_config, train_here, encoder):
    held_out = assign_split(ward_corpus.patients, SplitConfig(test_share=0.25)).test
    test_ids = ward_corpus.patients["patient_id"].filter(held_out).to_pylist()
    template = "Psoriasis and gout were reviewed on the ward with the whole team, " * 4
    changed = write_corpus(ward_notes | {patient: [template, "Cough."] for patient in test_ids})
    config = small_config(encoder, **{"split.test_share": 0.25, "copied.boilerplate_weight": 0.1})

    runs = train_here(ward_corpus, config), train_here(changed, config)

    assert Lexicon.load(runs[0] / "model") == Lexicon.load(runs[1] / "model")
    assert result(runs[0]).model_fingerprint == result(runs[1]).model_fingerprint
    np.testing.assert_array_equal(result(runs[0]).trained_on, ~held_out)


def test_neither_labels_nor_sharding_change_the_vectors(
    write_corpus, ward_corpus, ward_notes, small_config, train_here
):
    first, second = (
        result(train_here(corpus, small_config("pooled")))
        for corpus in (ward_corpus, write_corpus(ward_notes, shards=5))
    )
    np.testing.assert_allclose(second.vectors, first.vectors, atol=1e-4)


def test_a_concept_starts_as_the_mean_of_its_words(ward_corpus, small_config, tmp_path):
    (tmp_path / "words.txt").write_text("3 2\natrial 1 0\nfibrillation 0 3\nabsent 5 5\n")
    config = small_config("gru", dimensions=2, **{"words.vectors": str(tmp_path / "words.txt")})
    prepare(ward_corpus, config, tmp_path / "prepared")
    names = [name.lower() for name in Lexicon.load(tmp_path / "prepared" / "model").concept_names]
    start = np.load(tmp_path / "prepared" / "start.npz")["concepts.vectors"]
    assert start[names.index("atrial fibrillation")].tolist() == [0.5, 1.5]


@pytest.mark.parametrize("encoder", ["pooled", "gru", "bert"])
def test_three_patients_without_a_concept_are_enough(write_corpus, small_config, train_here, encoder):
    corpus = write_corpus({"a": ["Walked home."], "b": ["Slept at home."], "c": ["... 12"], "d": ["Home again."]})
    embeddings = result(train_here(corpus, small_config(encoder)))
    assert (embeddings.patient_ids, embeddings.skipped) == (["a", "b", "d"], ["c"])


def test_one_person_is_too_few(write_corpus, small_config, tmp_path):
    corpus = write_corpus({"a": ["Cough."], "b": ["Fever."]}, subjects={"a": "x", "b": "x"})
    with pytest.raises(CaueError, match="needs the notes of at least two"):
        prepare(corpus, small_config("pooled"), tmp_path)
