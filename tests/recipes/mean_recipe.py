"""A whole recipe outside the package: the mean of learned word vectors, drawn together for a patient's two halves."""

from dataclasses import dataclass

import numpy as np
import torch

from caue_ehr.config.train import CommonSettings
from caue_ehr.features.content import look_up
from caue_ehr.features.lexicon import Lexicon
from caue_ehr.recipes.recipe import Recipe
from caue_ehr.training.steps import Batch, deal
from caue_ehr.training.trainable import Trainable


@dataclass(frozen=True)
class MeanSettings(CommonSettings):
    sharpness: float = 5.0


def word_counts(content, words):
    columns = look_up(content.words, {word: row for row, word in enumerate(words)})[content.sentences.values]
    counts = np.zeros((len(content.patient_ids), len(words) + 1), np.float32)
    np.add.at(counts, (np.repeat(content.patient, content.sentences.lengths), columns), 1)
    return counts[:, :-1]


class MeanModel(Trainable):
    def __init__(self, table, sharpness):
        super().__init__({"halves": 1})
        self.table, self.sharpness = torch.nn.Parameter(torch.tensor(table)), sharpness

    def forward(self, halves):
        return tuple(torch.nn.functional.normalize(half @ self.table) for half in halves)

    def losses(self, encoded, targets):
        return {"halves": torch.nn.functional.cross_entropy(self.sharpness * encoded[0] @ encoded[1].T, targets)}


class MeanBatches:
    def __init__(self, counts, config, share):
        self.counts, self.config, self.share = torch.from_numpy(counts), config, share

    def epoch(self, number):
        rng = np.random.default_rng([self.config.seed, number])
        steps = deal(rng.permutation(len(self.counts)), self.config.batch_size, self.share)
        return len(steps), (
            self.batch(rows, torch.from_numpy(rng.random(self.counts.shape[1]) < 0.5)) for rows in steps
        )

    def batch(self, rows, half):
        own = self.counts[rows[self.share.rows]]
        return Batch((own * half, own * ~half), len(rows), torch.arange(len(rows)), len(rows))


class MeanEncoder:
    def __init__(self, words, table):
        self.words, self.table = words, table

    def vectors(self, content):
        return word_counts(content, self.words) @ self.table


class MeanRecipe(Recipe):
    settings = MeanSettings

    def prepare(self, training, prepared):
        words = sorted(set().union(*training.each_shard("tallying", lambda content: content.words)))
        np.save(
            prepared / "counts",
            np.vstack(list(training.each_shard("tallying", lambda content: word_counts(content, words)))),
        )
        table = np.random.default_rng(self.config.seed).standard_normal(
            (len(words), self.config.dimensions), np.float32
        )
        return Lexicon(words, [], []), {"table": table}

    def model(self, arrays, folder):
        return MeanModel(arrays["table"], self.config.sharpness)

    def batches(self, prepared, share):
        return MeanBatches(np.load(prepared / "counts.npy"), self.config, share)

    def encoder(self, lexicon, arrays, folder, vocabulary):
        return MeanEncoder(lexicon.words, arrays["table"])
