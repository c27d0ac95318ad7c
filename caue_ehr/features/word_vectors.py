"""Starting word vectors, from a word2vec file or from gensim."""

import gzip
import logging
from collections.abc import Iterable, Iterator, Sequence
from io import BufferedIOBase
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from caue_ehr.config.train import WordsConfig
from caue_ehr.errors import CaueError

logger = logging.getLogger(__name__)

CHUNK_BYTES = 1 << 22
MAX_SIZE = 10_000
FASTTEXT_START = (793712314).to_bytes(4, "little")
# Skip-gram, as BioWordVec is. A small corpus needs more passes than a large one, or its vectors stay nearly parallel.
WANTED_TOKENS, MIN_PASSES, MAX_PASSES = 10_000_000, 2, 10


def word_vectors(
    sentences: Iterable[list[str]], words: Sequence[str], config: WordsConfig, seed: int
) -> NDArray[np.float32]:
    """A row for each word. One that the source lacks gets a random vector of the others' scale."""
    found = _read(Path(config.vectors), set(words)) if config.vectors else _train(sentences, words, config.size, seed)
    if not found:
        raise CaueError(f"{config.vectors or 'word2vec'}: has a vector for none of the corpus's words.")
    if config.vectors:
        logger.info("%s has %d of the %d words.", config.vectors, len(found), len(words))
    known = np.stack(list(found.values()))
    vectors = np.random.default_rng(seed).normal(0, known.std(), (len(words), known.shape[1])).astype(np.float32)
    for row, word in enumerate(words):
        if word in found:
            vectors[row] = found[word]
    return vectors


def _train(
    sentences: Iterable[list[str]], words: Sequence[str], size: int, seed: int
) -> dict[str, NDArray[np.float32]]:
    from gensim.models import Word2Vec

    model = Word2Vec(vector_size=size, min_count=1, sg=1, seed=seed, workers=1)  # More threads would not repeat.
    wanted = set(words)
    model.build_vocab(sentences, trim_rule=lambda word, *_: 2 if word in wanted else 1)  # 2 keeps, 1 discards.
    if not len(model.wv):
        return {}
    passes = int(np.clip(WANTED_TOKENS // model.corpus_total_words, MIN_PASSES, MAX_PASSES))
    model.train(sentences, total_examples=model.corpus_count, epochs=passes)
    return {word: model.wv[word] for word in words if word in model.wv}


def _read(path: Path, wanted: set[str]) -> dict[str, NDArray[np.float32]]:
    """Stream the file, keeping only wanted words. gensim's reader would hold all 13 GB of BioWordVec."""
    binary = ".bin" in path.suffixes[-2:]
    encoded = {word.encode(): word for word in wanted}
    found: dict[str, NDArray[np.float32]] = {}
    entries = 0
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        try:
            count, size = _header(file, path)
            for word, values in _binary_entries(file, size) if binary else _text_entries(file):
                if word in encoded:
                    vector = np.frombuffer(values, "<f4") if binary else np.array(values.split(), np.float32)
                    if len(vector) != size or not np.isfinite(vector).all():
                        raise ValueError(f"expected {size} finite numbers")
                    found.setdefault(encoded[word], vector)
                entries += 1
        except (ValueError, EOFError, gzip.BadGzipFile) as error:
            kind = "binary" if binary else "text (a binary file's name ends in .bin)"
            raise CaueError(f"{path}: entry {entries + 1} is not word2vec {kind}: {error}.") from None
    if entries != count:
        raise CaueError(f"{path}: the first line promises {count:,} words, but the file holds {entries:,}.")
    return found


def _header(file: BufferedIOBase, path: Path) -> tuple[int, int]:
    line = file.readline(100)
    if line.startswith(FASTTEXT_START):
        raise CaueError(
            f"{path}: is a model of fastText. Name the .vec file that comes with it, which has its vectors."
        )
    numbers = line.decode("utf-8-sig", "replace").split()
    if len(numbers) != 2 or not all(number.isdigit() for number in numbers) or not 0 < int(numbers[1]) <= MAX_SIZE:
        raise CaueError(f'{path}: line 1 must give the number of words and their size, such as "16545452 200".')
    return int(numbers[0]), int(numbers[1])


def _text_entries(file: BufferedIOBase) -> Iterator[tuple[bytes, bytes]]:
    for line in file:
        if len(parts := line.split(maxsplit=1)) == 2:
            yield parts[0], parts[1]


def _binary_entries(file: BufferedIOBase, size: int) -> Iterator[tuple[bytes, bytes]]:
    rest = b""
    while chunk := file.read(CHUNK_BYTES):
        rest, start = rest + chunk, 0
        while (space := rest.find(b" ", start)) >= 0 and (end := space + 1 + 4 * size) <= len(rest):
            yield rest[start:space].lstrip(b"\n"), rest[space + 1 : end]
            start = end
        rest = rest[start:]
        if len(rest) > CHUNK_BYTES:
            raise ValueError("no word ends here")
