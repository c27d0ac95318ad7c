from dataclasses import replace

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import cosine_similarity

from caue_ehr.config.evaluate import EvaluateConfig
from caue_ehr.config.method_names import BASELINES
from caue_ehr.config.split import SplitConfig
from caue_ehr.config.train import WordsConfig
from caue_ehr.errors import CaueError
from caue_ehr.evaluate.scored_patients import ScoredPatients
from caue_ehr.evaluate.similarity import Similarity
from caue_ehr.ingest.splitting import assign_split
from caue_ehr.recipes.baselines.baseline_settings import BaselineConfig, SentenceConfig
from caue_ehr.recipes.baselines.by_name import fit_baseline

SMALL = BaselineConfig(dimensions=16, topics=8, words=WordsConfig(size=12))
FITTED = [name for name in BASELINES if name != "sentence"]


@pytest.fixture(scope="module")
def learnable(write_corpus, ward_notes):
    """Each patient has three notes of its kind, because gensim learns little from 2,000 words."""
    kinds = {id: id.rstrip("0123456789") for id in ward_notes}
    rng = np.random.default_rng(0)
    sentences = {
        kind: [sentence for id in kinds if kinds[id] == kind for sentence in ward_notes[id][0].split(". ")]
        for kind in sorted(set(kinds.values()))
    }
    notes = {id: [". ".join(rng.choice(sentences[kind], 20)) for _ in range(3)] for id, kind in kinds.items()}
    return write_corpus(notes, labels={id: [kind] for id, kind in kinds.items()})


@pytest.mark.slow
@pytest.mark.parametrize("name", BASELINES)
def test_each_baseline_beats_random_vectors(name, learnable, tiny_bert):
    config = replace(SMALL, sentence=SentenceConfig(str(tiny_bert)), epochs=3 if "siamese" in name else 10)
    embeddings = fit_baseline(name, learnable, config)
    assert embeddings.patient_ids == learnable.patients["patient_id"].to_pylist()

    task = Similarity(ScoredPatients(learnable.patients, EvaluateConfig(resamples=200)))
    random = np.random.default_rng(0).standard_normal(embeddings.vectors.shape, dtype=np.float32)
    ours, floor = (task.score(vectors).metrics["jaccard_at_10"] for vectors in (embeddings.vectors, random))
    assert floor.value == pytest.approx(15 / 63, abs=0.06)
    assert (ours - floor).interval[0] > 0.2


@pytest.fixture(scope="module")
def before_and_after(write_corpus, ward_corpus, ward_notes):
    """A split, and two corpora that differ in the notes of its test patients alone."""
    split = SplitConfig(test_share=0.25)
    tested = ward_corpus.patients.filter(assign_split(ward_corpus.patients, split).test)["patient_id"].to_pylist()
    changed = {id: ["Asthma, psoriasis and gout on the ward. Psoriasis is stable. Gout too. " * 20] for id in tested}
    return split, ward_corpus, write_corpus(ward_notes | changed)


@pytest.mark.parametrize("name", FITTED)
def test_the_notes_of_test_patients_shape_no_other_vector(name, before_and_after):
    split, *corpora = before_and_after
    before, after = (fit_baseline(name, corpus, replace(SMALL, epochs=2, split=split)) for corpus in corpora)
    trained = before.trained_on
    assert trained.sum() == 48
    np.testing.assert_allclose(after.vectors[trained], before.vectors[trained], atol=1e-5)
    assert not np.allclose(after.vectors[~trained], before.vectors[~trained], atol=1e-5)


@pytest.mark.parametrize("name", ["word2user", "doc2user", "dp2user", "siamese2user"])
def test_another_seed_gives_another_model(name, ward_corpus):
    first, other = (fit_baseline(name, ward_corpus, replace(SMALL, epochs=1, seed=seed)) for seed in (0, 1))
    assert not np.allclose(first.vectors, other.vectors)
    assert first.model_fingerprint != other.model_fingerprint


def test_word2user_is_the_mean_of_word_vectors_and_concepts_add_the_mean_of_their_names(write_corpus, tmp_path):
    (tmp_path / "words.txt").write_text("4 2\nheart 1 0\nfailure 0 1\nward 4 4\nasthma -2 0\n")
    corpus = write_corpus({"a": ["heart failure ward", "ward"], "b": ["asthma ward"]})
    config = BaselineConfig(words=WordsConfig(vectors=str(tmp_path / "words.txt")))
    words, concepts = np.array([[9 / 4, 9 / 4], [1, 2]]), np.array([[0.5, 0.5], [-2, 0]])
    np.testing.assert_allclose(fit_baseline("word2user", corpus, config).vectors, words)
    np.testing.assert_allclose(fit_baseline("word2user+concepts", corpus, config).vectors, (words + concepts) / 2)


def test_lsa_at_full_rank_keeps_the_cosines_of_tf_idf(ward_corpus, ward_notes):
    embeddings = fit_baseline("lsa", ward_corpus, BaselineConfig())
    texts = [ward_notes[id][0] for id in embeddings.patient_ids]
    expected = cosine_similarity(TfidfVectorizer(sublinear_tf=True, min_df=2).fit_transform(texts))
    np.testing.assert_allclose(cosine_similarity(embeddings.vectors), expected, atol=1e-4)


@pytest.mark.parametrize("name", ["doc2user", "doc2user+concepts"])
def test_doc2user_is_left_uncentred_with_concepts_as_without(name, ward_corpus):
    vectors = fit_baseline(name, ward_corpus, SMALL).vectors
    assert np.linalg.norm(vectors.mean(axis=0)) > 0.01 * np.linalg.norm(vectors, axis=1).mean()


def test_doc2user_reads_past_the_ten_thousand_words_at_which_gensim_stops(write_corpus):
    rng = np.random.default_rng(0)
    letters = list("abcdefghij")

    def text(prefix, words):
        return " ".join(prefix + "".join(rng.choice(letters, 3)) for _ in range(words))

    start = text("w", 11_000)
    corpus = write_corpus({f"{kind}{n}": [start, text(kind, 4000)] for kind in "xy" for n in range(2)})
    vectors = fit_baseline("doc2user", corpus, SMALL).vectors
    assert (np.sign(cosine_similarity(vectors - vectors.mean(axis=0))[0]) == [1, 1, -1, -1]).all()
    assert np.linalg.norm(vectors[0] - vectors[2]) > 3 * np.linalg.norm(vectors[0] - vectors[1])


def test_sentence_weighs_every_chunk_of_a_long_note_by_its_length(write_corpus, tiny_bert):
    from sentence_transformers import SentenceTransformer

    first, rest = " ".join(["ward"] * 24), "asthma cough wheezing"  # The model reads 26 tokens, 2 of them its own.
    config = BaselineConfig(sentence=SentenceConfig(str(tiny_bert)))
    embeddings = fit_baseline("sentence", write_corpus({"a": [f"{first} {rest}"]}), config)
    expected = np.average(SentenceTransformer(str(tiny_bert)).encode([first, rest]), axis=0, weights=[24, 3])
    np.testing.assert_allclose(embeddings.vectors[0], expected, atol=1e-5)
    assert not embeddings.trained_on.any()


def test_a_folder_without_a_sentence_model_is_refused(ward_corpus, tmp_path):
    with pytest.raises(CaueError, match="holds no model"):
        fit_baseline("sentence", ward_corpus, BaselineConfig(sentence=SentenceConfig(str(tmp_path))))


def test_a_patient_with_no_known_word_is_listed_and_gets_no_vector(write_corpus):
    corpus = write_corpus({"a": ["ward visit"], "b": ["ward meal"], "c": ["zzz"]})
    embeddings = fit_baseline("lsa", corpus, SMALL)
    assert (embeddings.patient_ids, embeddings.skipped) == (["a", "b"], ["c"])


def test_a_baseline_of_concepts_refuses_a_corpus_without_any(write_corpus):
    with pytest.raises(CaueError, match="have no concepts"):
        fit_baseline("suisil2user", write_corpus({"a": ["the chair"], "b": ["the meal"]}), SMALL)
