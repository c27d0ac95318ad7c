"""What a search by a few words adds to the cosine: whether a patient has the very concepts and words asked for."""

from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from caue_ehr.corpus.reader import AnnotatedNotes
from caue_ehr.criteria.term_lookup import TermLookup
from caue_ehr.embed.saved_model import SavedModel
from caue_ehr.features.postings import ALL_WORDS, Postings, concept_term, name_in, word_term
from caue_ehr.features.ragged import Floats
from caue_ehr.features.statuses import Status, statuses_of, token_mentions
from caue_ehr.features.word_stems import content_stems
from caue_ehr.search.people import Flags
from caue_ehr.search.token_places import TokenPlaces

FEW_TOKENS = 30
CONCEPTS_WEIGHT = 1.0
WORDS_WEIGHT = 0.3
NAMES_WEIGHT = 1.0
UNWANTED_PENALTY = 1.5
CONCEPT_SATURATION = 0.4
WORD_SATURATION, LENGTH_SHARE = 1.2, 0.75  # BM25's k1 and b


@dataclass
class Wishes:
    """Groups of terms. A patient meets a group by having any of them."""

    words: list[list[str]] = field(default_factory=list)
    names: list[list[str]] = field(default_factory=list)
    """For each word, the concepts that are named with it."""
    unwanted: list[list[str]] = field(default_factory=list)
    kinds: list[tuple[list[str], Status]] = field(default_factory=list)
    """For each concept, the ids at or below it, and the status that is asked for."""
    denied_stems: set[str] = field(default_factory=set)


class FewWords:
    def __init__(self, model: SavedModel, postings: Postings) -> None:
        assert model.tagger is not None
        self._model, self._status, self._postings = model, model.tagger.status, postings
        self._lookup = TermLookup(model.tagger.vocabulary, model.tagger, postings.concept_ids())
        (lengths_N,) = postings.counts([[ALL_WORDS]])
        self._word_saturation_N = WORD_SATURATION * (
            1 - LENGTH_SHARE + LENGTH_SHARE * lengths_N / (lengths_N.mean() or 1)
        )

    def bonus(self, wishes: Wishes) -> Floats:
        """For each patient, what is added to its cosine."""
        counts = self._postings.counts
        concepts = [[concept_term(kind, status) for kind in kinds] for kinds, status in wishes.kinds]
        bonus_N = CONCEPTS_WEIGHT * _share_met(counts(concepts), CONCEPT_SATURATION)
        bonus_N += NAMES_WEIGHT * _share_met(counts(wishes.names), CONCEPT_SATURATION)
        bonus_N += WORDS_WEIGHT * _share_met(counts(wishes.words), self._word_saturation_N)
        return np.asarray(bonus_N - UNWANTED_PENALTY * np.minimum(counts(wishes.unwanted), 1).sum(axis=0), np.float32)

    def having(self, words: list[str]) -> Flags:
        """For each patient, whether its notes have all of these words."""
        return np.asarray(self._postings.counts([[word_term(stem, Status.HAD)] for stem in content_stems(words)]).all(axis=0))

    def stems_in_notes(self, wishes: Wishes) -> frozenset[str]:
        """Of the wanted words that any patient has."""
        had = compress(wishes.words, map(np.any, self._postings.counts(wishes.words)))
        return frozenset(name_in(term) for group in had for term in group)

    def wishes(self, query: AnnotatedNotes) -> Wishes:
        """What the query denies is unwanted. Anything else is wanted with the status that it has there."""
        content, wishes = self._model.read_with_status(query), Wishes()
        lookup, ids_of = self._lookup, self._lookup.hierarchy.ids_of
        cues = [
            (note, cue["start"], cue["end"])
            for note, own in zip(
                content.note[content.mention_sentence], content.mentions["cues"].to_pylist(), strict=True
            )
            for cue in own
        ]

        def is_cue(sentence: int, start: int, end: int) -> bool:
            """The "allergy" of "penicillin allergy" gives a status, and is not asked for itself."""
            return any(note == content.note[sentence] and first <= start and end <= stop for note, first, stop in cues)

        for row, mention in enumerate(content.mentions.to_pylist()):
            status = Status(content.mention_status[row])
            kinds = ids_of(lookup.kinds_of(mention["concept_id"]))
            if status == Status.NEGATED:
                wishes.unwanted.append([concept_term(kind, Status.HAD) for kind in kinds])
            elif not is_cue(content.mention_sentence[row], mention["start"], mention["end"]):
                wishes.kinds.append((kinds, status))

        places, stems = TokenPlaces(query, content, self._status), content_stems(content.words)
        outside = token_mentions(content.words, content.sentences, content.mentions, content.mention_sentence) < 0
        tokens = np.arange(len(outside))
        denied = outside & (statuses_of(places.flagged(tokens)) == Status.NEGATED) if len(tokens) else outside
        sentences, spans = places.sentences(tokens), places.spans(tokens)
        for token, word in enumerate(content.sentences.values.tolist()):
            status = Status(content.token_status[token])
            if not stems[word] or status == Status.NEGATED or is_cue(sentences[token], *spans[token]):
                continue
            if denied[token]:
                wishes.unwanted.append([word_term(stems[word], Status.HAD)])
                wishes.denied_stems.add(stems[word])
            else:
                wishes.words.append([word_term(stems[word], status)])
                named = ids_of(lookup.named_with(content.words[word]))
                wishes.names.append([concept_term(own, status) for own in named])
        return wishes


def _share_met(counts_GN: Floats, saturation: Floats | float) -> Floats:
    """How much of G wishes each patient meets, from 0 to 1. Rare ones and repeats count for more, as in BM25."""
    patients, having_G = counts_GN.shape[1], np.count_nonzero(counts_GN, axis=1)
    rarity_G = np.log1p((patients - having_G + 0.5) / (having_G + 0.5)) * (having_G > 0)
    return np.asarray(rarity_G @ (counts_GN / (counts_GN + saturation)) / (rarity_G.sum() or 1), np.float32)
