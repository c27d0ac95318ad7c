"""A pretrained encoder, tuned on the labelled mentions. Too slow for a build, it labels text for the network."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from caue_ehr.concepts.distilling import ENCODER
from caue_ehr.concepts.status.network import offsets
from caue_ehr.concepts.status.network_inputs import TAG_PARTS, TRAIT_PARTS
from caue_ehr.concepts.status.status_labels import LABELS
from caue_ehr.concepts.status.training import Window, descend, loss_of
from caue_ehr.concepts.status.weights import Floats

BATCH, RATE, NEW_RATE = 24, 1.5e-4, 2e-3
HIDDEN_RULES = 0.5


class _PieceBatch(NamedTuple):
    rows: list[int]
    ids_BT: Tensor
    tags_BTP: Tensor
    windows_M: Tensor
    firsts_M: Tensor
    traits_MP: Tensor
    targets_ML: Tensor


class Teacher(nn.Module):
    """It reads a sentence once for all its mentions, which are marked as they are for the network."""

    def __init__(self) -> None:
        from transformers import AutoModel, AutoTokenizer

        super().__init__()
        self.tokenizer = AutoTokenizer.from_pretrained(ENCODER)
        self.encoder = AutoModel.from_pretrained(ENCODER, attention_probs_dropout_prob=0)
        self.encoder.embeddings.word_embeddings.requires_grad_(False)
        size = self.encoder.config.hidden_size
        self.tags = nn.Parameter(torch.zeros(sum(TAG_PARTS), size))
        self.traits = nn.Parameter(torch.zeros(sum(TRAIT_PARTS), len(LABELS)))
        self.traits.data[-2 * len(LABELS) :] = 2 * torch.eye(len(LABELS)).repeat_interleave(2, 0)
        self.output = nn.Linear(size, len(LABELS))

    def forward(self, batch: _PieceBatch) -> Tensor:
        traits_MP = batch.traits_MP.clone()
        if self.training:
            traits_MP[(torch.rand(len(batch.rows)) < HIDDEN_RULES)[batch.windows_M], -1] = 0
        tags_BTK = torch.zeros(*batch.ids_BT.shape, len(self.tags))
        tags_BTK.scatter_(2, batch.tags_BTP + torch.tensor(offsets(TAG_PARTS)), 0.2)
        inputs = self.encoder.embeddings.word_embeddings(batch.ids_BT) + tags_BTK @ self.tags
        with torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported()):
            states = self.encoder(inputs_embeds=inputs, attention_mask=batch.ids_BT > 0).last_hidden_state
        logits: Tensor = self.output(states[batch.windows_M, batch.firsts_M].float())
        return logits + self.traits[traits_MP + torch.tensor(offsets(TRAIT_PARTS))].sum(1)

    def learn(self, epochs: Sequence[Sequence[Window]], seed: int) -> None:
        rng = np.random.default_rng(seed)
        new = [self.tags, self.traits, *self.output.parameters()]
        groups = [{"params": self.encoder.parameters(), "lr": RATE}, {"params": new, "lr": NEW_RATE}]
        optimizer, steps = torch.optim.AdamW(groups, fused=True), sum(-(-len(own) // BATCH) for own in epochs)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda at: min(12 * (at + 1) / steps, 1 - at / steps))
        self.train()
        for windows in epochs:
            for batch in self._batches(windows, BATCH, rng):
                descend(self, loss_of(self(batch), batch.targets_ML), schedule)
        self.eval()

    @torch.no_grad()
    def chances(self, windows: Sequence[Window]) -> list[Floats]:
        """For each window, the chance of each label of each mention."""
        chances: dict[int, Floats] = {}
        for batch in self._batches(windows, 4 * BATCH, None):
            own = self(batch).softmax(1).split(batch.windows_M.bincount().tolist())
            chances |= dict(zip(batch.rows, map(Tensor.numpy, own), strict=True))
        return [chances[row] for row in range(len(windows))]

    def _batches(self, windows: Sequence[Window], size: int, rng: np.random.Generator | None) -> Iterator[_PieceBatch]:
        encoded = self.tokenizer([own.forms for own in windows], is_split_into_words=True, truncation=True)
        lengths = np.array(list(map(len, encoded.input_ids)))
        order = np.argsort(lengths * (rng.uniform(0.85, 1.15, len(lengths)) if rng else 1))
        starts = np.arange(0, len(order), size)
        for start in rng.permutation(starts) if rng else starts:
            rows = order[start : start + size].tolist()
            ids_BT = np.zeros((len(rows), lengths[rows].max()), np.int64)
            tags_BTP, mentions = np.zeros((*ids_BT.shape, len(TAG_PARTS)), np.int64), []
            for at, row in enumerate(rows):
                window, pieces = windows[row], np.array(encoded.word_ids(row)[1:-1], np.int64)
                ids_BT[at, : lengths[row]], tags_BTP[at, 1 : lengths[row] - 1] = (
                    encoded.input_ids[row],
                    window.tags[pieces],
                )
                firsts = 1 + np.searchsorted(pieces, window.firsts)
                mentions.append((np.full(len(firsts), at), firsts, window.traits, window.targets))
            columns = ids_BT, tags_BTP, *map(np.concatenate, zip(*mentions, strict=True))
            yield _PieceBatch(rows, *map(torch.from_numpy, columns))
