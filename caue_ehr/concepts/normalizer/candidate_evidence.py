"""The default ranker's candidates, and what is known about each."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from caue_ehr.concepts.normalizer.cases import Case
from caue_ehr.concepts.normalizer.names import Names, content_words
from caue_ehr.concepts.normalizer.queries import MentionQuery
from caue_ehr.concepts.normalizer.spaces import Floats, Space, Spelling
from caue_ehr.concepts.normalizer.word_encoder import WordEncoder
from caue_ehr.text.pieces import Ints, expand

FROM_EACH = 12  # Candidates from each way of searching
NAMES_EACH = 3
FEATURES = (  # Saved weights are in this order.
    *("spelling", "meaning", "spelling_gap", "meaning_gap", "from_training", "name_votes", "is_title", "mention_words"),
    *("recall", "precision", "exact_recall", "exact_precision", "worst_missing", "worst_extra", "extra_in_document"),
    *("missing_number", "extra_number", "head_found", "answer_recall", "answer_votes", "answer_seen", "answer_names"),
    *("several_concepts", "in_document", "has_short_form"),
)


class RankedAnswers(NamedTuple):
    answers: Ints
    names: Ints
    """Answers by NAMES_EACH."""
    features: Floats
    """Answers by NAMES_EACH by FEATURES."""


class CandidateFeatures:
    def __init__(self, names: Names, encoder: WordEncoder) -> None:
        self._names, self._encoder = names, encoder
        self._spelling = Spelling(names)
        self._meaning = Space(names, encoder.vectors(list(names.words)))
        self._is_number = np.array(list(map(_is_number, names.words)), bool)
        self._votes_of = defaultdict(list)
        for row, documents in names.documents.items():
            for document in documents:
                self._votes_of[document].append(row)

    def closeness(self, text: str) -> float:
        """The cosine of the name that is spelled most like the text."""
        return float(self._spelling.compare(content_words(text))[0].max())

    def candidates(self, query: MentionQuery, among: Collection[int] = (), case: Case | None = None) -> RankedAnswers:
        names, words = self._names, content_words(query.text)
        spelling, spelled_alike = self._spelling.compare(words)
        meaning, mean_alike = self._meaning.compare(self._encoder.vectors(words))
        votes, hidden = names.votes, np.zeros(0, int) if case is None else case.hidden
        if case is not None:
            votes = votes.copy()
            votes[self._votes_of[case.document]] -= 1
            votes[hidden], spelling[hidden], meaning[hidden] = 0, -1, -1
        both = spelling + meaning
        short_rows = next(iter(names.exact.matches(query.short_form)), (None, hidden[:0]))[1]
        by_short_form = names.owners[np.setdiff1d(short_rows, hidden)]
        in_document = [answer for answer, texts in query.answers.items() if texts != {query.text.lower()}]
        answer_votes = np.bincount(names.owners[names.in_subset], votes[names.in_subset], len(names.answers))
        if among:
            answers = np.array(sorted(among))
        else:
            best = [np.maximum.reduceat(scores, names.bounds[:-1]) for scores in (spelling, meaning, both)]
            related = np.zeros(len(names.answers), bool)
            related[[*in_document, *by_short_form]] = True
            searches = best[0], best[1], np.where(answer_votes > 0, best[2], -2), np.where(related, best[2], -2)
            answers = np.unique(np.concatenate([_top(scores) for scores in searches]))

        owners, rows = expand(names.bounds[answers], names.bounds[answers + 1])
        counts = np.bincount(owners, both[rows] > -2, len(answers)).astype(int)
        rows = rows[np.lexsort((-both[rows], owners))]
        places = np.minimum(np.arange(NAMES_EACH), (counts[:, None] - 1).clip(0))
        rows = rows[np.searchsorted(owners, np.arange(len(answers)))[:, None] + places].ravel()

        alike = np.maximum(spelled_alike, mean_alike).clip(0, 1)
        rarest = self._spelling.rarity.max()
        rarity = np.array([self._spelling.rarity[names.words[w]] if w in names.words else rarest for w in words])
        of_answers = {
            "answer_recall": self._answer_recall(answers, alike, rarity, hidden),
            "answer_votes": np.log1p(answer_votes[answers]) / 3,
            "answer_seen": answer_votes[answers] > 0,
            "answer_names": np.log1p(counts) / 3,
            "several_concepts": np.array([len(names.answers[answer]) > 1 for answer in answers]),
            "in_document": np.isin(answers, in_document),
            "has_short_form": np.isin(answers, by_short_form),
        }
        features = {
            "spelling": spelling[rows],
            "meaning": meaning[rows],
            "spelling_gap": spelling.max() - spelling[rows],
            "meaning_gap": meaning.max() - meaning[rows],
            "from_training": votes[rows] > 0,
            "name_votes": np.log1p(votes[rows]) / 2,
            "is_title": rows == names.bounds[names.owners[rows]],
            "mention_words": np.full(len(rows), np.log(len(words))),
            **self._alignment(rows, words, alike, rarity, query),
            **{name: np.repeat(values, NAMES_EACH) for name, values in of_answers.items()},
        }
        stacked = np.stack([features[name] for name in FEATURES], -1, dtype=np.float32)
        return RankedAnswers(answers, rows.reshape(-1, NAMES_EACH), stacked.reshape(len(answers), NAMES_EACH, -1))

    def _alignment(
        self, rows: Ints, words: list[str], alike: Floats, rarity: Floats, query: MentionQuery
    ) -> dict[str, Floats]:
        """How well each name's words account for the mention's (recall), and the other way round (precision)."""
        names = self._names
        owners, places = expand(names.bags.indptr[rows].astype(int), names.bags.indptr[rows + 1].astype(int))
        theirs = names.bags.indices[places]
        found = np.zeros((len(rows), len(words)), np.float32)
        np.maximum.at(found, owners, alike[theirs])
        used, weights = alike[theirs].max(axis=1), self._spelling.rarity[theirs]
        totals = np.bincount(owners, weights, len(rows)).clip(1e-6)
        written = np.isin(theirs, [names.words[word] for word in query.words if word in names.words])

        def share(values: Floats) -> Floats:
            return np.asarray(np.bincount(owners, weights * values, len(rows)) / totals, np.float32)

        worst_extra = np.zeros(len(rows), np.float32)
        np.maximum.at(worst_extra, owners, (1 - used) * weights / 8)
        return {
            "recall": found @ rarity / rarity.sum(),
            "precision": share(used),
            "exact_recall": (found > 0.999) @ rarity / rarity.sum(),
            "exact_precision": share(used > 0.999),
            "worst_missing": ((1 - found) * rarity / 8).max(axis=1),
            "worst_extra": worst_extra,
            "extra_in_document": share((1 - used) * written),
            "missing_number": ((found < 0.999) & list(map(_is_number, words))).any(axis=1),
            "extra_number": share((used < 0.999) & self._is_number[theirs]) > 0,
            "head_found": found[:, -1],
        }

    def _answer_recall(self, answers: Ints, alike: Floats, rarity: Floats, hidden: Ints) -> Floats:
        """As `recall`, by the words of all of an answer's names."""
        names = self._names
        rows = np.setdiff1d(expand(names.bounds[answers], names.bounds[answers + 1])[1], hidden)
        at, places = expand(names.bags.indptr[rows].astype(int), names.bags.indptr[rows + 1].astype(int))
        found = np.zeros((len(answers), len(rarity)), np.float32)
        pairs = np.unique(names.owners[rows][at] * len(names.words) + names.bags.indices[places])
        np.maximum.at(found, np.searchsorted(answers, pairs // len(names.words)), alike[pairs % len(names.words)])
        return np.asarray(found @ rarity / rarity.sum(), np.float32)


def _top(scores: Floats) -> Ints:
    top = np.argpartition(-scores, min(FROM_EACH, len(scores) - 1))[:FROM_EACH]
    return top[scores[top] > -1]


def _is_number(word: str) -> bool:
    return len(word) == 1 or any(map(str.isdigit, word))
