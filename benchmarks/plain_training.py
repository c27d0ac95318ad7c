"""A training step of the published recipes, written the plain way.

Every negative is encoded again, every snippet is padded to 512 tokens, and the tables get dense gradients.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from caue_ehr.features.lexicon import Lexicon
from caue_ehr.features.ragged import Ints
from caue_ehr.recipes.catalog import TrainConfig
from caue_ehr.recipes.paper.coding import hide_words
from caue_ehr.recipes.paper.pretrained import fetch_bert
from caue_ehr.recipes.paper.snippet_batches import SnippetBatches
from caue_ehr.training.steps import Share

PADDED_TO = 512


class PlainGRU(nn.Module):
    def __init__(self, words: int, concepts: int, config: TrainConfig) -> None:
        super().__init__()
        self.words = nn.Embedding(words, config.words.size)
        self.concepts = nn.Embedding(concepts, config.dimensions)
        self.gru = nn.GRU(config.words.size, config.dimensions // 2, batch_first=True, bidirectional=True)

    def forward(self, tokens_NT: Tensor) -> Tensor:
        return self.gru(self.words(tokens_NT))[1].transpose(0, 1).flatten(1)


class PlainBert(nn.Module):
    def __init__(self, config: TrainConfig) -> None:
        super().__init__()
        self.language_model, tokenizer = fetch_bert(config.bert.model)
        self.pad = tokenizer.pad_token_id
        self.projection = nn.Linear(self.language_model.config.hidden_size, config.dimensions)

    def forward(self, tokens_NT: Tensor) -> Tensor:
        output = self.language_model.base_model(input_ids=tokens_NT, attention_mask=tokens_NT != self.pad)
        return self.projection(output.last_hidden_state[:, 0])

    def with_masked_loss(self, tokens_NT: Tensor, answers_NT: Tensor) -> tuple[Tensor, Tensor]:
        labels = answers_NT.masked_fill(answers_NT < 0, -100)
        output = self.language_model(tokens_NT, tokens_NT != self.pad, labels=labels, output_hidden_states=True)
        return self.projection(output.hidden_states[-1][:, 0]), output.loss


def accept_first(patient_BD: Tensor, items_BKD: Tensor) -> Tensor:
    scores_BK = (patient_BD[:, None] * items_BKD).sum(-1)
    return (F.softplus(-scores_BK[:, 0]) + F.softplus(scores_BK[:, 1:]).sum(1)).mean()


def plain_step(prepared: Path, config: TrainConfig, patients: int, device: torch.device) -> Callable[[], int]:
    """A function that takes one step and returns its count of own snippets. It makes no corrupted copies."""
    concepts = len(Lexicon.load(prepared / "model").concepts)
    data, rng = SnippetBatches(prepared, config, Share()), np.random.default_rng(0)
    owner, start, end = data.snippets(rng)
    alphabet, size = data.alphabet, config.batch_size
    encoder = PlainGRU(alphabet.size, concepts, config) if config.encoder == "gru" else PlainBert(config)
    table = nn.Embedding(patients, config.dimensions)
    weights = nn.ModuleList([encoder, table]).to(device).train().parameters()
    optimizer = (torch.optim.RMSprop if config.encoder == "gru" else torch.optim.AdamW)(weights, config.learning_rate)

    def padded(table_NT: Tensor, filler: int) -> Tensor:
        return F.pad(table_NT, (0, PADDED_TO - table_NT.shape[1]), value=filler).to(device)

    def snippets(rows: Ints) -> list[Ints]:
        return [data.tokens.values[start[row] : end[row]] for row in rows]

    def step() -> int:
        own = rng.integers(len(owner), size=size)
        others = alphabet.sequences(snippets(rng.integers(len(owner), size=size * config.snippets.negatives)))
        drawn_CK = rng.integers(concepts, size=(size * config.concepts.per_snippet, 1 + config.concepts.negatives))
        if isinstance(encoder, PlainGRU):
            own_BD, masked = encoder(padded(alphabet.sequences(snippets(own)).tokens_NT, alphabet.pad)), 0
            concepts_CKD = encoder.concepts(torch.from_numpy(drawn_CK).to(device))
        else:
            hidden = [hide_words(tokens, alphabet.mask, data.vocabulary, rng) for tokens in snippets(own)]
            coded = alphabet.sequences(*map(list, zip(*hidden, strict=True)))
            own_BD, masked = encoder.with_masked_loss(
                padded(coded.tokens_NT, alphabet.pad), padded(coded.answers_NT, -1)
            )
            names = alphabet.sequences([data.names[concept] for concept in drawn_CK.ravel()])
            concepts_CKD = encoder(names.tokens_NT.to(device)).unflatten(0, drawn_CK.shape)
        others_BKD = encoder(padded(others.tokens_NT, alphabet.pad)).unflatten(0, (size, -1))
        patient_BD = table(torch.from_numpy(owner[own]).to(device))
        document = accept_first(patient_BD, torch.cat([own_BD[:, None], others_BKD], 1))
        concept = accept_first(patient_BD.repeat_interleave(config.concepts.per_snippet, 0), concepts_CKD)
        optimizer.zero_grad()
        share = config.concept_weight
        (share * concept + (1 - share) * document + config.mask_weight * masked).backward()
        optimizer.step()
        return size

    return step
