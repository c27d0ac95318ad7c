"""Every stored file, damaged in turn: one line names it, and nothing is read in part."""

import shutil
from pathlib import Path

import pytest

import caue_ehr
from caue_ehr.concepts.normalizer.model import Normalizer
from caue_ehr.concepts.tagger import Tagger, _load
from caue_ehr.corpus.reader import Corpus
from caue_ehr.corpus.register import Register
from caue_ehr.errors import CaueError
from caue_ehr.storage.embeddings import read_embeddings
from caue_ehr.training.checkpoints import Checkpoint

RELEASES = sorted((Path(__file__).parents[1] / "formats").glob("v[0-9]*"))
DAMAGES = {
    "deleted": Path.unlink,
    "emptied": lambda path: path.write_bytes(b""),
    "cut off": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "overwritten": lambda path: path.write_bytes(b"\xff" * path.stat().st_size),
}


def read_corpus(folder):
    corpus = Corpus(folder)
    facts = corpus.manifest.facts and corpus.facts_of()
    return list(corpus.shards()), facts, corpus.concepts, Tagger.load(folder / "tagger"), Register.of(folder)


def read_run(folder):
    return read_embeddings(folder), caue_ehr.load(folder).embed(["Asthma."]), Checkpoint.load(folder / "checkpoint")


def read_normalizer(folder):
    return Normalizer.load(folder), Tagger.load(folder / "tagger")


READERS = {"corpus": read_corpus, "normalizer": read_normalizer, **dict.fromkeys(["pooled", "gru", "bert"], read_run)}


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_file_is_named_in_one_line(tmp_path, release, name, damage):
    folder = shutil.copytree(release / name, tmp_path / name)
    # A run's config.yaml is for people, and the first release's dictionary is made again from the vocabulary.
    unread = {"config.yaml", *["dictionary.npy"] * (release.name == "v1")}
    files = [path for path in folder.rglob("*") if path.is_file() and path.name not in unread]
    files = [path for path in files if path.parent.name != "ledger"]  # Only an addition reads that.
    assert len(files) > 5
    for path in files:
        whole = path.read_bytes()
        DAMAGES[damage](path)
        _load.cache_clear()
        with pytest.raises(CaueError) as raised:
            READERS[name](folder)
        message = str(raised.value)
        assert str(path.parent) in message and "\n" not in message
        assert path.name in message or (release.name, damage, path.parent.name) == ("v1", "deleted", "concepts")
        path.write_bytes(whole)


@pytest.mark.parametrize("file", ["model/lexicon.json", "model/weights.safetensors", "tagger/dictionary.npy"])
def test_one_changed_bit_in_a_model_is_found(tmp_path, file):
    path = shutil.copytree(RELEASES[-1] / "pooled", tmp_path / "run") / file
    content = bytearray(path.read_bytes())
    content[-5] ^= 1
    path.write_bytes(content)
    with pytest.raises(CaueError, match=f"{file}: damaged: its checksum"):
        caue_ehr.load(tmp_path / "run")


@pytest.mark.parametrize(
    "lexicon",
    [
        "{}",
        "[]",
        '{"words": 3, "concepts": [], "concept_names": []}',
        '{"words": [], "concepts": [], "concept_names": []}',
    ],
)
def test_an_edited_lexicon_without_a_checksum_is_named(tmp_path, lexicon):
    folder = shutil.copytree(RELEASES[0] / "pooled", tmp_path / "run")
    (folder / "model" / "lexicon.json").write_text(lexicon)
    with pytest.raises(CaueError, match=r"lexicon\.json"):
        caue_ehr.load(folder).embed(["Asthma."])


def test_a_manifest_that_lacks_a_field_names_it(tmp_path):
    folder = shutil.copytree(RELEASES[-1] / "corpus", tmp_path / "corpus")
    (folder / "manifest.json").write_text((folder / "manifest.json").read_text().replace('"synthetic"', '"other"'))
    with pytest.raises(CaueError, match=r"manifest\.json: damaged: synthetic: Field required"):
        Corpus(folder)


def test_a_stray_copy_of_a_part_is_not_read(tmp_path):
    old, new = (shutil.copytree(release / "corpus", tmp_path / release.name) for release in (RELEASES[0], RELEASES[-1]))
    for folder in (old, new):
        shutil.copy(folder / "notes/shard=0/part-0.parquet", folder / "notes/shard=0/part-0 (1).parquet")
    assert sum(len(shard.notes) for shard in Corpus(new).shards()) == 12
    with pytest.raises(CaueError, match="notes: holds 24 rows, and was written with 12"):
        Corpus(old)
