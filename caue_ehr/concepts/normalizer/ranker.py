"""The default level 11: a small network weighs the evidence for each candidate."""

from collections.abc import Collection, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from caue_ehr.concepts.normalizer.candidate_evidence import FEATURES, CandidateFeatures
from caue_ehr.concepts.normalizer.cases import Case, Choice
from caue_ehr.concepts.normalizer.queries import MentionQuery

HIDDEN = 24
STEPS, BATCH = 500, 96
# Where training starts, and where it stays if the vocabulary has no synonyms to learn from.
PRIOR = {
    "spelling": 5.0,
    "recall": 2.0,
    "precision": 2.0,
    "in_document": 1.0,
    "has_short_form": 1.5,
    "answer_seen": 0.5,
}
NONE_RIGHT = 3.0  # The logit of "no candidate is right"


class Scorer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("prior", torch.tensor([PRIOR.get(name, 0.0) for name in FEATURES]))
        self.linear = nn.Parameter(torch.zeros(len(FEATURES)))
        self.inner = nn.Linear(len(FEATURES), HIDDEN)
        self.outer = nn.Parameter(torch.zeros(HIDDEN))

    def forward(self, features_CNF: Tensor) -> Tensor:
        """A logit for each name of each candidate."""
        learned = features_CNF @ self.linear + self.inner(features_CNF).relu() @ self.outer
        return torch.as_tensor(features_CNF @ self.get_buffer("prior") + learned)


class LearnedRanker:
    def __init__(self, evidence: CandidateFeatures, scorer: Scorer) -> None:
        self.evidence, self.scorer = evidence, scorer

    def choose(self, query: MentionQuery, among: Collection[int] = ()) -> Choice:
        """The best answer.

        The score is the answer's probability, against the other candidates and against none of them.
        """
        answers, names, features = self.evidence.candidates(query, among)
        with torch.no_grad():
            logits, best_names = self.scorer(torch.from_numpy(features)).max(-1)
        best = int(logits.argmax())
        chances = torch.cat([logits, torch.tensor([NONE_RIGHT])]).softmax(0)
        return Choice(int(answers[best]), int(names[best, best_names[best]]), float(chances[best]))


def train_scorer(evidence: CandidateFeatures, cases: Sequence[Case], rng: np.random.Generator) -> Scorer:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(int(rng.integers(2**31)))
        scorer = Scorer()
    if len(cases) < BATCH:
        return scorer
    found = [evidence.candidates(case.query, case=case) for case in cases]
    features_BCNF = pad_sequence([torch.from_numpy(candidates.features) for candidates in found], batch_first=True)
    answers_BC = pad_sequence([torch.from_numpy(candidates.answers) for candidates in found], True, -1)
    right_BC = answers_BC == torch.tensor([case.answer for case in cases])[:, None]
    targets_B = torch.cat([right_BC, torch.ones(len(cases), 1)], 1).argmax(1)
    optimizer = torch.optim.AdamW(scorer.parameters(), 0.02, weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, STEPS)
    for _ in range(STEPS):
        batch = torch.from_numpy(rng.integers(len(cases), size=BATCH))
        logits_BC = scorer(features_BCNF[batch]).amax(-1).masked_fill(answers_BC[batch] < 0, -1e9)
        loss = nn.functional.cross_entropy(nn.functional.pad(logits_BC, (0, 1), value=NONE_RIGHT), targets_B[batch])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    return scorer
