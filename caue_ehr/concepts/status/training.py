"""Trains the reader's network. This is its twin in torch, which reading never imports."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from caue_ehr.concepts.status.cue_reader import CueReader
from caue_ehr.concepts.status.network import CUE_DISTANCE, FADING, STRONGEST, offsets
from caue_ehr.concepts.status.network_inputs import TAG_PARTS, TRAIT_PARTS, UNKNOWN, KnownWords
from caue_ehr.concepts.status.status_labels import LABELS, PRESENT, Labelled
from caue_ehr.concepts.status.trained_reader import heard
from caue_ehr.concepts.status.weights import LIMIT, Floats, Weights
from caue_ehr.text.pieces import Ints

CELLS, HIDDEN = 64, 96
TUNED_WORDS = 2500
"""The vectors of so many first words are trained. The others stay where they were, beside their synonyms."""
BATCH = 48
DROPOUT, HIDDEN_WORDS, HIDDEN_NAMES, HIDDEN_RULES = 0.15, 0.05, 0.3, 0.1
STRAY_WORDS, CUE_WEIGHT = 0.5, 0.1
"""That share of the hidden words becomes any other word, so that one which the lessons lack decides nothing."""


class Window(NamedTuple):
    forms: list[str]
    words: Ints
    tags: Ints
    firsts: Ints
    lasts: Ints
    traits: Ints
    targets: Floats
    """For each mention and label: 1 for each that is allowed, or chances that add up to 1."""


class WindowBatch(NamedTuple):
    words_BT: Tensor
    tags_BTP: Tensor
    lengths_B: Tensor
    windows_M: Tensor
    firsts_M: Tensor
    lasts_M: Tensor
    traits_MP: Tensor
    targets_ML: Tensor


def windows_of(labelled: Labelled, rules: CueReader, lexicon: KnownWords, every: bool = False) -> list[Window]:
    """Those with a labelled mention, or with any."""
    _, _, rows, inputs = heard(rules, lexicon, labelled.layout, labelled.mentions)
    pieces, targets = labelled.layout.pieces, labelled.allowed[rows].astype(np.float32)
    forms = np.array(pieces.forms.to_pylist(), object)
    known = np.flatnonzero(every | (targets.min(axis=1) < 1))
    return [
        Window(
            forms[pieces.form_ids[start:stop]].tolist(),
            inputs.words[start:stop],
            np.stack(np.unravel_index(inputs.tags[start:stop], TAG_PARTS), axis=1),
            inputs.firsts[own] - start,
            inputs.lasts[own] - start,
            inputs.traits[own],
            targets[own],
        )
        for own in np.split(known, np.flatnonzero(np.diff(inputs.windows[known])) + 1)
        for window in inputs.windows[own[:1]]
        for start, stop in [(inputs.starts[window], inputs.stops[window])]
    ]


class Memory(nn.Module):
    def __init__(self, size: int) -> None:
        """The cells start with fadings from slow to quick."""
        super().__init__()
        self.input = nn.Parameter(0.05 * torch.randn(size, 4 * CELLS))
        self.bias = nn.Parameter(torch.zeros(4 * CELLS))
        self.bias.data[CELLS : 2 * CELLS] = LIMIT * torch.linspace(0, 1, CELLS) ** 3

    def forward(self, inputs_BTD: Tensor, windows_M: Tensor, steps_M: Tensor) -> Tensor:
        """The cells of these windows after these steps."""
        own, carried = F.linear(inputs_BTD, self.input.T, self.bias).chunk(2, 2)
        signs_BTC, fadings_BTC = (own + F.pad(carried[:, :-1], (0, 0, 1, 0))).chunk(2, 2)
        faded_BTC = FADING * fadings_BTC.relu().cumsum(1)
        strongest_BTC = (signs_BTC + faded_BTC).cummax(1).values
        return (strongest_BTC - faded_BTC)[windows_M, steps_M].clamp(0, STRONGEST)


class Student(nn.Module):
    def __init__(self, words: list[str], cue_words: int, vectors: Floats) -> None:
        super().__init__()
        self.words, self.cue_words, size = words, cue_words, vectors.shape[1]
        self.lexicon, self.vectors = KnownWords(words, cue_words), torch.tensor(vectors)
        self.unknown, self.sharpness = words.index(next(iter(UNKNOWN))), 1.0
        self.tuning = nn.Parameter(torch.zeros(min(TUNED_WORDS, len(words)), size))
        self.tags = nn.Parameter(0.15 * torch.randn(sum(TAG_PARTS), size))
        self.memories = nn.ModuleDict({f"{name}_": Memory(size) for name in ("forward", "backward")})
        self.hidden = nn.Parameter(torch.randn(2 * CELLS, HIDDEN) / (2 * CELLS) ** 0.5)
        self.traits = nn.Parameter(torch.zeros(sum(TRAIT_PARTS), HIDDEN))
        self.output = nn.Parameter(torch.randn(HIDDEN, len(LABELS)) / HIDDEN)
        self.trust = nn.Parameter(
            torch.cat([torch.zeros(1, len(LABELS)), torch.eye(len(LABELS)).repeat_interleave(2, 0)])
        )
        self.cues = nn.Parameter(torch.zeros(size, len(LABELS)))

    @classmethod
    def of(cls, weights: Weights) -> "Student":
        arrays = weights.arrays
        student = cls(weights.words, weights.cue_words, arrays["vectors"])
        student.sharpness = float(arrays["sharpness"])
        for name, parameter in student._named().items():
            parameter.copy_(torch.tensor(arrays[name]))
        return student

    def weights(self) -> Weights:
        vectors = self.vectors.clone()
        vectors[: len(self.tuning)] += self.tuning.detach()
        arrays = {name: own.numpy() for name, own in self._named().items()}
        # Coarser vectors read as well, and take half the room.
        arrays |= {"vectors": (vectors * 32).round().numpy() / 32, "sharpness": np.array(self.sharpness, np.float32)}
        return Weights.of(self.words, self.cue_words, arrays)

    def _named(self) -> dict[str, Tensor]:
        """Views of the parameters, as `Network` names and shapes them."""
        named = {name: getattr(self, name).data for name in ("tags", "hidden", "traits", "output", "trust", "cues")}
        for name, memory in self.memories.items():
            named |= {f"{name[:-1]}.{part}": own.data for part, own in memory.named_parameters()}
        return named

    def forward(self, batch: WindowBatch) -> tuple[Tensor, Tensor]:
        """For each mention and label, the logit, and that of the single word that speaks most for the label."""
        words_BT, tags_BTP, lengths_B, windows_M, firsts_M, lasts_M, traits_MP, _ = self._hidden(batch)
        is_tuned = (words_BT < len(self.tuning))[..., None]
        words_BTD = self.vectors[words_BT] + is_tuned * F.embedding(words_BT % len(self.tuning), self.tuning)
        tags_BTK = torch.zeros(*words_BT.shape, len(self.tags)).scatter_(
            2, tags_BTP + torch.tensor(offsets(TAG_PARTS)), 1
        )
        inputs_BTD = self._dropped(words_BTD) + tags_BTK @ self.tags
        steps_T = torch.arange(words_BT.shape[1])
        mirrored_BT = (lengths_B[:, None] - 1 - steps_T).clamp(min=0)
        mirrored_BTD = inputs_BTD.gather(1, mirrored_BT[..., None].expand_as(inputs_BTD))
        before = self.memories["forward_"](inputs_BTD, windows_M, lasts_M)
        after = self.memories["backward_"](mirrored_BTD, windows_M, mirrored_BT[windows_M, firsts_M])
        traits = self.traits[traits_MP + torch.tensor(offsets(TRAIT_PARTS))].sum(1)
        hidden = (self._dropped(torch.cat([before, after], 1)) @ self.hidden + traits).clamp(0, STRONGEST)
        logits = self._dropped(hidden) @ self.output + self.trust[traits_MP[:, -1]]

        gaps_MT = torch.maximum(firsts_M[:, None] - steps_T, steps_T - lasts_M[:, None])
        costs_MT = CUE_DISTANCE * gaps_MT + 30 * ((gaps_MT <= 0) | (steps_T >= lengths_B[windows_M, None]))
        cues = ((words_BTD.detach() @ self.cues)[windows_M] - costs_MT[..., None]).amax(1)
        return logits, cues * (torch.arange(len(LABELS)) != PRESENT)

    def _dropped(self, values: Tensor) -> Tensor:
        return F.dropout(values, DROPOUT, self.training)

    def _hidden(self, batch: WindowBatch) -> WindowBatch:
        """In training, hide words, names, and the rules' cues and answers, each by chance."""
        if not self.training:
            return batch
        tags, traits, count = batch.tags_BTP.clone(), batch.traits_MP.clone(), len(batch.lengths_B)
        is_named = tags[..., 0] > 0
        is_hidden = torch.rand(is_named.shape) < HIDDEN_WORDS
        is_hidden |= is_named & (torch.rand(count, 1) < HIDDEN_NAMES)
        keeps_names = torch.zeros(count).index_add_(0, batch.windows_M, (batch.targets_ML[:, -1] > 0.5).float()) > 0
        is_hidden &= ~(is_named & keeps_names[:, None])
        is_deaf = torch.rand(count) < HIDDEN_RULES
        traits[is_deaf[batch.windows_M], -1] = 0
        tags[is_deaf & (torch.rand(count) < 0.5), :, 1:3] = 0
        strays = torch.randint(self.cue_words, len(self.words), is_named.shape)
        others = torch.where(torch.rand(is_named.shape) < STRAY_WORDS, strays, self.unknown)
        return batch._replace(words_BT=torch.where(is_hidden, others, batch.words_BT), tags_BTP=tags, traits_MP=traits)


def loss_of(logits_ML: Tensor, targets_ML: Tensor) -> Tensor:
    """Cross-entropy. Where several labels are allowed, that of their sum."""
    chances = logits_ML.log_softmax(1)
    summed = (chances + targets_ML.clamp(min=1e-12).log()).logsumexp(1)
    return -torch.where(targets_ML.sum(1) > 1.5, summed, (chances * targets_ML).sum(1)).mean()


def descend(model: nn.Module, loss: Tensor, schedule: torch.optim.lr_scheduler.LRScheduler) -> None:
    schedule.optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1)
    schedule.optimizer.step()
    schedule.step()


def train(student: Student, epochs: Sequence[Sequence[Window]], rate: float, seed: int) -> None:
    """One pass over each list of windows, while the rate rises briefly and then falls to nothing."""
    rng = np.random.default_rng(seed)
    optimizer = torch.optim.AdamW(student.parameters(), rate, weight_decay=0.05, fused=True)
    steps = sum(-(-len(own) // BATCH) for own in epochs)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min(20 * (step + 1) / steps, 1 - step / steps))
    student.train()
    for windows in epochs:
        for batch in batches(windows, rng):
            logits, cues = student(batch)
            descend(student, loss_of(logits, batch.targets_ML) + CUE_WEIGHT * loss_of(cues, batch.targets_ML), schedule)
        for parameter in student.parameters():
            parameter.data.clamp_(-LIMIT, LIMIT)
    student.eval()


@torch.no_grad()
def calibrate(student: Student, windows: Sequence[Window]) -> None:
    """Temperature scaling: one factor on all logits, the one that makes these labels most likely."""
    pairs = [(student(batch)[0], batch.targets_ML) for batch in batches(windows, np.random.default_rng(0))]
    logits, targets = map(torch.cat, zip(*pairs, strict=True))
    student.sharpness = min((own / 32 for own in range(8, 48)), key=lambda own: float(loss_of(own * logits, targets)))


@torch.no_grad()
def as_read(student: Student, windows: Sequence[Window]) -> list[Window]:
    """With the student's own chances as their targets."""
    student.eval()
    ordered, read = sorted(windows, key=lambda own: len(own.words)), []
    for start in range(0, len(ordered), BATCH):
        batch = _batch(own := ordered[start : start + BATCH])
        chances = student(batch)[0].softmax(1).split(batch.windows_M.bincount().tolist())
        read += [window._replace(targets=targets.numpy()) for window, targets in zip(own, chances, strict=True)]
    return read


def batches(windows: Sequence[Window], rng: np.random.Generator) -> Iterator[WindowBatch]:
    """Of windows of about the same length, in random order."""
    order = np.argsort([len(own.words) for own in windows] * rng.uniform(0.75, 1.25, len(windows)))
    for start in rng.permutation(range(0, len(order), BATCH)):
        yield _batch([windows[at] for at in order[start : start + BATCH]])


def _batch(windows: Sequence[Window]) -> WindowBatch:
    _, words, tags, *of_mentions = zip(*windows, strict=True)
    lengths = np.array(list(map(len, words)))
    filled = np.arange(lengths.max()) < lengths[:, None]
    words_BT, tags_BTP = np.zeros(filled.shape, np.int64), np.zeros((*filled.shape, len(TAG_PARTS)), np.int64)
    words_BT[filled], tags_BTP[filled] = np.concatenate(words), np.concatenate(tags)
    owners = np.repeat(np.arange(len(words)), list(map(len, of_mentions[0])))
    return WindowBatch(*map(torch.from_numpy, (words_BT, tags_BTP, lengths, owners, *map(np.concatenate, of_mentions))))
