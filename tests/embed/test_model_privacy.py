"""A model may be handed on, so it names nobody."""

import numpy as np
import pytest

import caue_ehr
from caue_ehr.embed.bulk import embed_corpus
from caue_ehr.embed.saved_model import SavedModel
from caue_ehr.features.content import hashes
from caue_ehr.storage.embeddings import read_embeddings


@pytest.fixture(scope="module")
def named(write_corpus, ward_notes):
    """One person has five admissions, which lie in all three shards. Two people share a name, and three another."""
    said = {f"heart{n}": "Zebrawood" for n in range(5)} | {"lung0": "Quillfeather", "lung1": "Quillfeather"}
    said |= {f"brain{n}": "Larkspur" for n in range(3)}
    notes = {own: [f"{text} Met {said.get(own, 'family')} today."] for own, (text,) in ward_notes.items()}
    return write_corpus(notes, subjects={f"heart{n}": "heart0" for n in range(5)}, shards=3)


@pytest.fixture(scope="module")
def run(named, small_config, train_here):
    return train_here(named, small_config("pooled", epochs=0, **{"split.test_share": 0.1, "split.seed": 1}))


@pytest.mark.parametrize("encoder", ["pooled", "gru"])
def test_no_word_of_fewer_than_three_people_is_stored(named, small_config, train_here, encoder):
    words = SavedModel.load(train_here(named, small_config(encoder, epochs=0))).lexicon.words
    assert [word for word in words if word.startswith(("zebra", "quill", "lark"))] == ["larkspur"]


def test_a_word_that_the_model_lacks_is_still_searched(named):
    notes = named.notes_of(named.patients["patient_id"].to_pylist()).notes.to_pandas()[["patient_id", "text"]]
    results = caue_ehr.fit(notes, dimensions=16, epochs=0).similar(text="Quillfeather", k=2)
    assert {match.patient_id for match in results.matches} == {"lung0", "lung1"} and not results.notices


def test_two_people_without_a_common_word_get_vectors_from_their_concepts():
    model = caue_ehr.fit(["Asthma, Ann.", "Gout, Bob."], dimensions=4, epochs=1)
    asthma, gout, wheezy = model.embed(["Asthma.", "Gout.", "Has asthma."])
    assert asthma @ wheezy > 0.99 > asthma @ gout


def test_trying_ids_finds_nobody_in_a_model(named, run):
    stored = SavedModel.load(run).arrays["subjects"]
    assert 40 < len(stored) < 60
    assert not np.isin(hashes(named.patients["subject_id"].to_pylist()), stored).any()


def test_whom_it_was_trained_on_is_known_only_beside_its_corpus(named, run, write_corpus, ward_notes):
    model, expected = SavedModel.load(run), read_embeddings(run / "embeddings.parquet").trained_on
    assert 0 < expected.sum() < len(expected)
    np.testing.assert_array_equal(embed_corpus(model, named).trained_on, expected)
    assert embed_corpus(model, write_corpus(ward_notes)).trained_on is None
