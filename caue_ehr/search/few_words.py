"""What a search by a few words adds to the cosine: whether a patient has the very concepts and words asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
import pyarrow as pa
from scipy import sparse

from caue_ehr.corpus.reader import AnnotatedNotes
from caue_ehr.criteria.term_lookup import TermLookup
from caue_ehr.embed.saved_model import SavedModel
from caue_ehr.features.postings import ALL_WORDS, Postings, concept_term, word_term
from caue_ehr.features.ragged import Floats, Ints
from caue_ehr.features.statuses import Status, statuses_of, token_mentions
from caue_ehr.features.word_stems import content_stems
from caue_ehr.search import nearest
from caue_ehr.search.concept_names import ConceptNames, plain_stems, stems_in
from caue_ehr.search.people import Flags
from caue_ehr.search.token_places import TokenPlaces

FEW_TOKENS = 30
WEIGHTS = {"concepts": 0.3, "words": 1.5, "names": 1.3, "meaning": 1.1, "kinds' words": 0.7, "feedback": 0.9}
"""Beside the cosine, whose weight is 1."""
UNWANTED_PENALTY = 3.0
SATURATION = 0.4
WORD_SATURATION, LENGTH_SHARE = 1.2, 0.75  # BM25's k1 and b
MOST_BELOW, BEST_CONCEPTS, BEST_WORDS, FEEDBACK_PATIENTS = 600, 400, 100, 5


@dataclass
class Wishes:
    words: list[tuple[str, Status]] = field(default_factory=list)
    """Each with the status that is asked for."""
    kinds: list[tuple[list[str], Status]] = field(default_factory=list)
    """For each concept, the ids at or below it."""
    had: list[str] = field(default_factory=list)
    """The concepts that the patient is to have."""
    unwanted: list[list[str]] = field(default_factory=list)
    """Groups of terms of the postings."""
    denied_stems: set[str] = field(default_factory=set)


class FewWords:
    def __init__(self, model: SavedModel, postings: Postings, vectors_ND: Floats) -> None:
        assert model.tagger is not None
        self._model, self._status, self._postings, self._vectors = model, model.tagger.status, postings, vectors_ND
        self._lookup = TermLookup(model.tagger.vocabulary, model.tagger, postings.concept_ids())
        self._names, self._ids = ConceptNames(self._lookup, model), self._lookup.hierarchy.ids.to_pylist()
        (lengths_N,) = postings.counts([[ALL_WORDS]])
        self._word_saturation_N = WORD_SATURATION * (
            1 - LENGTH_SHARE + LENGTH_SHARE * lengths_N / (lengths_N.mean() or 1)
        )

    def scores(self, wishes: Wishes, direction_D: Floats, weights: Mapping[str, float] = WEIGHTS) -> Floats:
        """For each patient. Whoever has no word or concept of the query keeps the cosine."""
        gains, cosines_N = self.gains(wishes, direction_D), self._vectors @ direction_D
        has_any = gains["concepts"] + gains["words"] > 0
        scores_N = cosines_N + has_any * sum(weights[name] * gain_N for name, gain_N in gains.items())
        scores_N -= UNWANTED_PENALTY * np.minimum(self._postings.counts(wishes.unwanted), 1).sum(axis=0)
        # The best results show what else such patients have.
        leaders_D = nearest.to_unit_length(
            self._vectors[nearest.best(scores_N, has_any, FEEDBACK_PATIENTS)].sum(axis=0)
        )
        return np.asarray(scores_N + weights["feedback"] * has_any * (self._vectors @ leaders_D).clip(0), np.float32)

    def gains(self, wishes: Wishes, direction_D: Floats) -> dict[str, Floats]:
        """For each patient, from 0 to 1."""
        ids, asked = self._ids, [word for word, _ in wishes.words]
        concepts = [[concept_term(kind, status) for kind in kinds] for kinds, status in wishes.kinds]
        words = [
            [word_term(own, status) for own in {*self._names.alike(stem), *self._names.alike(plain)}]
            for stem, plain, (_, status) in zip(content_stems(asked), plain_stems(asked), wishes.words, strict=True)
        ]
        named = [
            [concept_term(ids[row], status) for row in rows]
            for rows, (_, status) in zip(self._names.having(plain_stems(asked)).tolil().rows, wishes.words, strict=True)
        ]
        concepts_GN, words_GN, named_GN = np.split(
            self._postings.counts(concepts + words + named), np.cumsum([len(concepts), len(words)])
        )
        gains = {"concepts": _share_met(concepts_GN), "words": _share_met(np.maximum(words_GN, named_GN))}
        if not ids or not (had := [word for word, status in wishes.words if status == Status.HAD]):
            return gains

        below = [self._lookup.names_below(concept, MOST_BELOW) for concept in wishes.had]
        stems, has_MS = stems_in(pa.concat_arrays([pa.array([" ".join(had)]), *below]))
        having_SC = self._names.having(stems)
        rarity_S = _rarity(np.diff(having_SC.indptr), len(ids))
        shares_MS = sparse.diags_array(1 / (has_MS @ rarity_S).clip(1e-9)) @ has_MS.multiply(rarity_S)
        gains["names"] = self._best_of((shares_MS @ having_SC).max(axis=0).toarray() ** 2)
        gains["meaning"] = self._best_of(self._names.cosines(direction_D))

        weights_S = np.sqrt(has_MS.sum(axis=0))
        best = np.argsort(-weights_S * rarity_S, kind="stable")[:BEST_WORDS]
        counts_SN = self._postings.by_term([word_term(stems[row], Status.HAD) for row in best])
        counts_SN.data /= counts_SN.data + self._word_saturation_N[counts_SN.indices]
        found_N = (weights_S[best] * _rarity(np.diff(counts_SN.indptr), len(self._vectors))) @ counts_SN
        return gains | {"kinds' words": found_N / (found_N.max() or 1)}

    def having(self, words: list[str]) -> Flags:
        """For each patient, whether its notes have all of these words."""
        return np.asarray(
            self._postings.counts([[word_term(stem, Status.HAD)] for stem in content_stems(words)]).all(axis=0)
        )

    def stems_in_notes(self, wishes: Wishes) -> frozenset[str]:
        """Of the wanted words that any patient has."""
        stems = content_stems([word for word, _ in wishes.words])
        terms = [word_term(stem, status) for stem, (_, status) in zip(stems, wishes.words, strict=True)]
        return frozenset(compress(stems, np.diff(self._postings.by_term(terms).indptr)))

    def _best_of(self, values_C: Floats) -> Floats:
        """For each patient, the highest value among the concepts that it has."""
        best, highest_N = nearest.best(values_C, values_C > 0, BEST_CONCEPTS), np.zeros(len(self._vectors), np.float32)
        counts = self._postings.by_term([concept_term(self._ids[row], Status.HAD) for row in best])
        np.maximum.at(highest_N, counts.indices, np.repeat(values_C[best].astype(np.float32), np.diff(counts.indptr)))
        return highest_N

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
                wishes.had += [mention["concept_id"]] * (status == Status.HAD)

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
                wishes.words.append((content.words[word], status))
        return wishes


def _rarity(having: Ints, among: int) -> Floats:
    return np.asarray(np.log1p((among - having + 0.5) / (having + 0.5)), np.float32)


def _share_met(counts_GN: Floats) -> Floats:
    """How much of G wishes each patient meets, from 0 to 1. Rare ones and repeats count for more, as in BM25."""
    having_G = np.count_nonzero(counts_GN, axis=1)
    rarity_G = _rarity(having_G, counts_GN.shape[1]) * (having_G > 0)
    return np.asarray(rarity_G @ (counts_GN / (counts_GN + SATURATION)) / (rarity_G.sum() or 1), np.float32)
