import numpy as np
import pytest
from scipy import sparse

from caue_ehr.embed.saved_model import SavedModel
from caue_ehr.features.meanings import MEANINGS_FILE, builtin_meanings
from caue_ehr.features.word_stems import content_stems
from caue_ehr.ingest.memory_notes import notes_table
from caue_ehr.recipes.pooled.prior_knowledge import LONG_LENGTH, SHORT_LENGTH, PriorKnowledge
from caue_ehr.storage.embeddings import read_embeddings


@pytest.fixture(scope="module")
def run(ward_corpus, small_config, train_here):
    return train_here(ward_corpus, small_config("pooled", **{"concepts.limit": 0}))


def test_the_shipped_file_is_small():
    assert MEANINGS_FILE.stat().st_size < 5e6


@pytest.mark.parametrize(
    ("word", "near", "far"),
    [("kidney", "renal", "ocular"), ("femoral", "tibial", "hepatic"), ("tumor", "neoplasm", "sprain")],
)
def test_words_of_one_subject_are_near_though_they_share_no_letters(word, near, far):
    own, alike, other = builtin_meanings().vectors_of(content_stems([word, near, far]))
    assert own @ alike > own @ other + 0.3


def test_a_compound_means_its_parts_and_an_unknown_stem_nothing():
    kidney, liver, both, unknown = builtin_meanings().vectors_of(["kidney", "liver", "kidney-liver", "qzxv"])
    np.testing.assert_allclose(both, (kidney + liver) / np.linalg.norm(kidney + liver), atol=0.01)
    assert not unknown.any()


def test_a_word_that_no_training_note_has_finds_its_kind_of_patient(run):
    model, stored = SavedModel.load(run), read_embeddings(run / "embeddings.parquet")
    words = {"hear": "ventricular", "lung": "airway", "kidn": "glomerular", "brai": "cerebral"}
    assert set(content_stems(list(words.values()))).isdisjoint(model.lexicon.words)
    vectors = model.embed_raw(notes_table(list(words.values()))[0])[1]
    assert [stored.patient_ids[row][:4] for row in (vectors @ stored.vectors.T).argmax(1)] == list(words)


def test_a_model_does_not_tell_which_rare_word_its_notes_had(write_corpus, ward_notes, small_config, train_here):
    config, found = small_config("pooled", **{"concepts.limit": 0}), []
    for word in ("violin", "trumpet"):
        corpus = write_corpus(ward_notes | {own: [f"{ward_notes[own][0]} A {word}."] for own in ("lung0", "lung1")})
        found.append(SavedModel.load(train_here(corpus, config)).fingerprint)
    assert {"violin", "trumpet"} <= set(builtin_meanings().stems)
    assert found[0] == found[1]


@pytest.mark.parametrize(
    ("stems_each", "length", "learns_topics"), [(20, SHORT_LENGTH, True), (150, LONG_LENGTH, False)]
)
def test_meanings_count_for_more_in_short_notes(stems_each, length, learns_topics):
    stems, rng = builtin_meanings().stems[::30], np.random.default_rng(0)
    counts = sparse.csr_array(rng.permuted(np.tile(np.arange(len(stems)) < stems_each, (50, 1)), axis=1), dtype="f4")
    weights = np.ones(len(stems), np.float32)
    prior = PriorKnowledge.of(counts, stems, weights, 1)
    assert np.linalg.norm(counts @ prior.words_WK) / np.sqrt(50) == pytest.approx(length, rel=1e-3)
    assert ("topics" in prior.arrays(np.zeros((128, 4), np.float32), weights, np.ones(4))) == learns_topics
