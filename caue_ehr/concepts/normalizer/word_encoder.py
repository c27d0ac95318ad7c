"""Word vectors from a Siamese network, and the attention pooling of section S2."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse
from torch import Tensor

from caue_ehr.concepts.normalizer.names import Names
from caue_ehr.concepts.normalizer.spaces import Floats, gram_matrix, known_grams
from caue_ehr.text.pieces import Flags, Ints

DIMENSIONS = 200
MAX_GRAMS = 200_000
MAX_WORDS = 24
SHARPNESS = 16.0  # Cosines are multiplied by this before a softmax.
BATCH, PASSES, MIN_STEPS, MAX_STEPS = 512, 10, 30, 3000
ATTENTION_BATCH, ATTENTION_PASSES = 64, 5


@dataclass
class WordEncoder:
    """Gives words their vectors.

    As in fastText, a word's vector is made of its own and its trigrams', so that unseen words have one.
    """

    grams: list[str]
    table: Floats
    attention: Floats
    """The w of equation s2. Zeros give average pooling."""

    @cached_property
    def _known(self) -> dict[str, int]:
        return {gram: row for row, gram in enumerate(self.grams)}

    def vectors(self, words: Sequence[str]) -> Floats:
        return np.asarray(_parts(words, self._known) @ self.table, np.float32)


def attention_pool(words_PTD: Tensor, present_PT: Tensor, attention_D: Tensor) -> Tensor:
    """Equations s2 and s3, scaled to unit length."""
    weights_PT = (words_PTD @ attention_D).masked_fill(~present_PT, -1e9).softmax(-1) * present_PT
    return F.normalize(torch.einsum("pt,ptd->pd", weights_PT, words_PTD), dim=-1)


def pool(bags: sparse.csr_array, vectors: Floats, attention_D: Tensor) -> Tensor:
    sizes = np.diff(bags.indptr)
    places = np.arange(min(MAX_WORDS, sizes.max(initial=1)))
    words = np.append(bags.indices, 0).take(bags.indptr[:-1, None] + places, mode="clip")
    return attention_pool(torch.from_numpy(vectors[words]), torch.from_numpy(places < sizes[:, None]), attention_D)


def train_encoder(names: Names, usable: Flags, rng: np.random.Generator) -> WordEncoder:
    """Train word vectors on pairs of synonyms.

    Under average pooling, two names of one answer must be closer than the other names of their batch.
    """
    words = list(names.words)
    known = known_grams(words, MAX_GRAMS)
    parts = _parts(words, known)
    table = torch.from_numpy(rng.normal(0, DIMENSIONS**-0.5, (len(known), DIMENSIONS)).astype(np.float32))
    squares = torch.zeros(len(known), 1)
    for rows in _synonym_pairs(names, usable, rng):
        phrases = sparse.csr_array(names.bags[rows] @ parts)
        used, columns = np.unique(phrases.indices, return_inverse=True)
        phrases = sparse.csr_array((phrases.data, columns, phrases.indptr), (len(rows), len(used)))
        at = torch.from_numpy(used).long()
        sums = torch.from_numpy(phrases @ table[at].numpy()).requires_grad_()
        left, right = F.normalize(sums).chunk(2)
        logits, same = SHARPNESS * left @ right.T, torch.arange(len(left))
        loss = F.cross_entropy(logits, same) + F.cross_entropy(logits.T, same)
        gradient = torch.from_numpy(phrases.T @ torch.autograd.grad(loss, sums)[0].numpy())
        # Adagrad by row, over the rows in use. A dense optimizer would spend its time on the others.
        squares[at] += gradient.square().mean(1, keepdim=True)
        table.index_add_(0, at, gradient * (-0.03 / (squares[at].sqrt() + 1e-5)))
    return WordEncoder(list(known), table.numpy(), np.zeros(DIMENSIONS, np.float32))


def train_attention(
    encoder: WordEncoder, names: Names, cases: Sequence[tuple[str, Ints, Flags]], rng: np.random.Generator
) -> Floats:
    """Each case is a mention, the best name of each of its candidates, and which of those are right."""
    words = dict(names.words)
    mentions = Names.bags_of((mention for mention, _, _ in cases), words)
    vectors = encoder.vectors(list(words))
    attention_D = torch.zeros(DIMENSIONS, requires_grad=True)
    optimizer = torch.optim.Adam([attention_D], 0.03)
    for _ in range(ATTENTION_PASSES if cases else 0):
        for batch in np.array_split(rng.permutation(len(cases)), 1 + len(cases) // ATTENTION_BATCH):
            _, rows, right = zip(*(cases[case] for case in batch), strict=True)
            sizes = list(map(len, rows))
            own = pool(mentions[batch], vectors, attention_D).repeat_interleave(torch.tensor(sizes), 0)
            logits = SHARPNESS * (own * pool(names.bags[np.concatenate(rows)], vectors, attention_D)).sum(-1)
            losses = [
                -part.log_softmax(0)[flags].logsumexp(0) for part, flags in zip(logits.split(sizes), right, strict=True)
            ]
            optimizer.zero_grad()
            torch.stack(losses).mean().backward()
            optimizer.step()
    return attention_D.detach().numpy()


def _parts(words: Sequence[str], known: dict[str, int]) -> sparse.csr_array:
    counts = gram_matrix(words, known)
    sizes = np.diff(counts.indptr)
    counts.data /= np.sqrt(np.repeat(sizes, sizes), dtype=np.float32)
    return counts


def _synonym_pairs(names: Names, usable: Flags, rng: np.random.Generator) -> Iterator[Ints]:
    """Batches of one name for each of some answers, and then another for each."""
    rows = np.flatnonzero(usable)
    counts = np.bincount(names.owners[rows], minlength=len(names.answers))
    firsts, answers = np.cumsum(counts) - counts, np.flatnonzero(counts > 1)
    if len(answers) < 2:
        return
    chances = np.sqrt(counts[answers]) / np.sqrt(counts[answers]).sum()
    for _ in range(np.clip(PASSES * len(rows) // (2 * BATCH), MIN_STEPS, MAX_STEPS)):
        chosen = np.unique(rng.choice(answers, BATCH, p=chances))
        one = rng.integers(counts[chosen])
        other = (one + rng.integers(1, counts[chosen])) % counts[chosen]
        yield rows[np.concatenate([firsts[chosen] + one, firsts[chosen] + other])]
