"""dp2user and suisil2user, which compress a patient's features with a denoising autoencoder."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from gensim.matutils import Sparse2Corpus
from gensim.models import LdaModel
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize
from torch import Tensor, nn
from torch.nn import functional as F

from caue_ehr.recipes.baselines.documents import BaselineInputs, Documents, Vectors, standardised
from caue_ehr.recipes.baselines.networks import fit_network
from caue_ehr.recipes.baselines.paragraphs import paragraph_vectors
from caue_ehr.training.steps import Batch
from caue_ehr.training.trainable import Trainable

NOISE = 0.05
BATCH_SIZE = 16
PATIENTS_PER_BLOCK = 1024


def dp2user(inputs: BaselineInputs) -> Vectors:
    return _deep_patient(inputs.words, inputs, inputs.config.dimensions)


def dp2user_with_concepts(inputs: BaselineInputs) -> Vectors:
    half = inputs.config.dimensions // 2
    return np.hstack([_deep_patient(documents, inputs, half) for documents in (inputs.words, inputs.concepts)])


def suisil2user(inputs: BaselineInputs) -> Vectors:
    half, counts = inputs.config.dimensions // 2, inputs.concepts.counts
    weights = TfidfTransformer().fit(counts[inputs.train]).transform(counts)
    paragraphs = standardised(paragraph_vectors(inputs.words, inputs, half), inputs.train)
    return np.hstack([paragraphs, _encode(weights, [half], inputs)])


def _deep_patient(documents: Documents, inputs: BaselineInputs, size: int) -> Vectors:
    """Autoencode the patients' LDA topics. Two layers down and two up are the paper's four."""
    return _encode(_topics(documents, inputs), [inputs.config.dimensions, size], inputs)


def _topics(documents: Documents, inputs: BaselineInputs) -> sparse.csr_matrix:
    """Each patient's shares of LDA's topics, at unit length."""
    config, counts = inputs.config, documents.counts
    # Terms that most patients have would fill every topic, and those of a single patient tell nothing.
    patients_with = counts[inputs.train].getnnz(axis=0)
    telling = (patients_with >= 2) & (patients_with <= inputs.train.sum() / 2)
    counts = counts[:, telling] if telling.any() else counts
    model = LdaModel(
        Sparse2Corpus(counts[inputs.train], documents_columns=False),
        num_topics=config.topics,
        id2word={number: str(number) for number in range(counts.shape[1])},
        passes=config.epochs,
        eval_every=None,
        random_state=config.seed,
        dtype=np.float64,  # With hundreds of topics, the weights of rare ones underflow in single precision.
    )
    shares = model.inference(Sparse2Corpus(counts, documents_columns=False))[0]
    return sparse.csr_matrix(normalize(shares), dtype=np.float32)


def _encode(features: sparse.csr_matrix, sizes: list[int], inputs: BaselineInputs) -> Vectors:
    """Train on the training patients' rows, which have unit length, and return everyone's code."""

    def rows(patients: Tensor) -> Tensor:
        # Inputs of about unit variance, or ten epochs would barely move the sigmoids from one half.
        return torch.from_numpy(features[patients.numpy()].toarray()) * math.sqrt(features.shape[1])

    torch.manual_seed(inputs.config.seed)
    model = _Autoencoder([features.shape[1], *sizes])
    batches = _NoisyRows(rows, torch.from_numpy(np.flatnonzero(inputs.train)))
    fit_network("autoencoder", model, batches, inputs.config)
    with torch.no_grad():
        blocks = torch.arange(features.shape[0]).split(PATIENTS_PER_BLOCK)
        return standardised(torch.cat([model.encoder(rows(block)) for block in blocks]).numpy(), inputs.train)


class _Autoencoder(Trainable):
    def __init__(self, widths: list[int]) -> None:
        super().__init__({"reconstruction": 1})
        self.encoder, self.decoder = _layers(widths), _layers(widths[::-1])[:-1]

    def forward(self, noisy_BF: Tensor) -> tuple[Tensor, ...]:
        return (self.decoder(self.encoder(noisy_BF)),)

    def losses(self, encoded: tuple[Tensor, ...], clean_BF: Tensor) -> dict[str, Tensor]:
        return {"reconstruction": F.mse_loss(encoded[0], clean_BF)}


@dataclass(frozen=True)
class _NoisyRows:
    rows: Callable[[Tensor], Tensor]
    patients: Tensor

    def epoch(self, number: int) -> tuple[int, Iterator[Batch]]:
        steps = self.patients[torch.randperm(len(self.patients))].split(BATCH_SIZE)
        return len(steps), (
            Batch(clean * (torch.rand_like(clean) >= NOISE), len(clean), clean, len(clean))
            for clean in map(self.rows, steps)
        )


def _layers(widths: list[int]) -> nn.Sequential:
    return nn.Sequential(*(layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.Sigmoid())))
