"""dp2user and suisil2user, which compress a patient's features with a denoising autoencoder."""

import math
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
from tqdm import trange

from caue_ehr.baselines.documents import Documents, Inputs, Vectors, standardised
from caue_ehr.baselines.paragraphs import paragraph_vectors

NOISE = 0.05
BATCH_SIZE = 16
LEARNING_RATE = 1e-3
PATIENTS_PER_BLOCK = 1024


def dp2user(inputs: Inputs) -> Vectors:
    return _deep_patient(inputs.words, inputs, inputs.config.dimensions)


def dp2user_with_concepts(inputs: Inputs) -> Vectors:
    half = inputs.config.dimensions // 2
    return np.hstack([_deep_patient(documents, inputs, half) for documents in (inputs.words, inputs.concepts)])


def suisil2user(inputs: Inputs) -> Vectors:
    half, counts = inputs.config.dimensions // 2, inputs.concepts.counts
    weights = TfidfTransformer().fit(counts[inputs.train]).transform(counts)
    paragraphs = standardised(paragraph_vectors(inputs.words, inputs, half), inputs.train)
    return np.hstack([paragraphs, _encode(weights, [half], inputs)])


def _deep_patient(documents: Documents, inputs: Inputs, size: int) -> Vectors:
    """Two layers down and two up are the paper's four."""
    return _encode(_topics(documents, inputs), [inputs.config.dimensions, size], inputs)


def _topics(documents: Documents, inputs: Inputs) -> sparse.csr_matrix:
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


def _encode(features: sparse.csr_matrix, sizes: list[int], inputs: Inputs) -> Vectors:
    """Train on the training patients' rows, which have unit length, and return everyone's code."""

    def rows(patients: Tensor) -> Tensor:
        # Inputs of about unit variance, or ten epochs would barely move the sigmoids from one half.
        return torch.from_numpy(features[patients.numpy()].toarray()) * math.sqrt(features.shape[1])

    torch.manual_seed(inputs.config.seed)
    widths = [features.shape[1], *sizes]
    encoder, decoder = _layers(widths), _layers(widths[::-1])[:-1]
    optimizer = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], lr=LEARNING_RATE, fused=True)
    train = torch.from_numpy(np.flatnonzero(inputs.train))
    for _ in trange(inputs.config.epochs, desc="autoencoder", unit="epoch", leave=False, disable=None):
        for batch in train[torch.randperm(len(train))].split(BATCH_SIZE):
            clean = rows(batch)
            optimizer.zero_grad()
            F.mse_loss(decoder(encoder(clean * (torch.rand_like(clean) >= NOISE))), clean).backward()
            optimizer.step()
    with torch.no_grad():
        codes = torch.cat([encoder(rows(block)) for block in torch.arange(features.shape[0]).split(PATIENTS_PER_BLOCK)])
    return standardised(codes.numpy(), inputs.train)


def _layers(widths: list[int]) -> nn.Sequential:
    return nn.Sequential(*(layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.Sigmoid())))
