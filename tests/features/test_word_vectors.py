import numpy as np
import pytest
from gensim.models import KeyedVectors

from caue_ehr.config.train import WordsConfig
from caue_ehr.errors import CaueError
from caue_ehr.features import word_vectors as module
from caue_ehr.features.word_vectors import word_vectors

VECTORS = np.random.default_rng(0).normal(size=(4, 6)).astype(np.float32)


def save(path):
    vectors = KeyedVectors(6)
    vectors.add_vectors(["fever", "unused", "sjögren", "cough"], VECTORS)
    vectors.save_word2vec_format(str(path), binary=".bin" in path.name)
    return WordsConfig(vectors=str(path))


@pytest.mark.parametrize("name", ["words.txt", "words.vec.gz", "words.bin", "words.vec.bin.gz"])
def test_gensims_files_are_read_in_the_vocabularys_order(tmp_path, monkeypatch, name):
    monkeypatch.setattr(module, "CHUNK_BYTES", 50)
    vectors = word_vectors([], ["cough", "missing", "sjögren", "fever"], save(tmp_path / name), seed=0)
    np.testing.assert_array_equal(vectors[[0, 2, 3]], VECTORS[[3, 2, 0]])
    assert vectors[1].any()


@pytest.mark.parametrize(
    ("name", "message"), [("w.bin", "promises 4 words, but the file holds 3"), ("w.txt", "entry 4")]
)
def test_a_cut_off_file_is_refused(tmp_path, name, message):
    config = save(tmp_path / name)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-15])
    with pytest.raises(CaueError, match=message):
        word_vectors([], ["cough"], config, seed=0)


def test_a_file_of_other_words_or_of_another_kind_is_refused(tmp_path):
    with pytest.raises(CaueError, match="none of the corpus's words"):
        word_vectors([], ["rash"], save(tmp_path / "words.txt"), seed=0)
    (tmp_path / "glove.txt").write_text("fever 0.1 0.2\n")
    with pytest.raises(CaueError, match="line 1 must give the number of words"):
        word_vectors([], ["fever"], WordsConfig(vectors=str(tmp_path / "glove.txt")), seed=0)
