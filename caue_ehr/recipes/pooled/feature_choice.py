"""Which features the default recipe keeps, and the weight of each."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from caue_ehr.concepts.roles import Role, roles_of
from caue_ehr.errors import CaueError
from caue_ehr.features.content import Content, distinct
from caue_ehr.features.lexicon import Lexicon, most_frequent
from caue_ehr.features.ragged import Floats
from caue_ehr.features.training_set import TrainingSet
from caue_ehr.features.word_stems import content_stems
from caue_ehr.recipes.pooled.feature_counts import Features, Hierarchy
from caue_ehr.recipes.pooled.pooled_settings import PooledSettings
from caue_ehr.recipes.pooled.weighting import COUNTING, rarity

ROLE_WEIGHTS = {Role.PROBLEM: 1.0, Role.ORGANISM: 0.7, Role.SITE: 0.4, Role.DRUG: 0.35, Role.PROCEDURE: 0.25}
OTHER_ROLE_WEIGHT = 0.15
CLINICAL_WORD_BONUS = 3
# Common conditions matter to who is similar, so rarity counts for less among concepts than among words.
WORD_RARITY_POWER, CONCEPT_RARITY_POWER = 0.8, 0.6


@dataclass
class _Tallies:
    patients_with_stem: Counter[str] = field(default_factory=Counter)
    patients_with_concept: Counter[str] = field(default_factory=Counter)
    stem_uses: Counter[str] = field(default_factory=Counter)
    stem_uses_in_mentions: Counter[str] = field(default_factory=Counter)

    def add(self, other: "_Tallies") -> None:
        for name, counts in vars(other).items():
            getattr(self, name).update(counts)


def concept_roles(training: TrainingSet) -> dict[str, int]:
    table = training.corpus.concepts
    return dict(zip(table["concept_id"].to_pylist(), roles_of(table["types"].combine_chunks()).tolist(), strict=True))


def choose_features(training: TrainingSet, hierarchy: Hierarchy, config: PooledSettings) -> tuple[Lexicon, Floats]:
    type_weights = {
        concept: next((weight for role, weight in ROLE_WEIGHTS.items() if own & role), OTHER_ROLE_WEIGHT)
        for concept, own in concept_roles(training).items()
    }
    tallies = _Tallies()
    for shard in training.each_shard("tallying", partial(_tally, hierarchy, type_weights, config.concepts.limit > 0)):
        tallies.add(shard)
    stems = most_frequent(tallies.patients_with_stem, config.words.limit)
    concepts = most_frequent(tallies.patients_with_concept, config.concepts.limit)
    if not stems:
        raise CaueError(f"{training.corpus.folder}: the training patients' notes hold no words.")

    patients = len(training.patient_ids)
    clinical = _values(tallies.stem_uses_in_mentions, stems) / (_values(tallies.stem_uses, stems) + 1)
    word_weights = rarity(_values(tallies.patients_with_stem, stems), patients, WORD_RARITY_POWER)
    word_weights *= 1 + CLINICAL_WORD_BONUS * np.minimum(clinical, 1)
    concept_weights = rarity(_values(tallies.patients_with_concept, concepts), patients, CONCEPT_RARITY_POWER)
    concept_weights *= np.array([type_weights.get(concept, 1.0) for concept in concepts], np.float32)
    return Lexicon(stems, concepts, training.concept_names(concepts)), np.concatenate([word_weights, concept_weights])


def _tally(hierarchy: Hierarchy, type_weights: dict[str, float], with_concepts: bool, content: Content) -> _Tallies:
    if not with_concepts:
        content = content.with_mentions(np.zeros(len(content.mentions), bool))
    tallies = _Tallies()
    _count_features(content, hierarchy, tallies)
    _count_mention_words(content, type_weights, tallies)
    return tallies


def _count_features(content: Content, hierarchy: Hierarchy, tallies: _Tallies) -> None:
    stems = list(set(content_stems(content.words)) - {""})
    concepts = list({c for lineage in hierarchy.lineages(distinct(content.mentions["concept_id"])[0]) for c in lineage})
    counts = (
        Features(stems, concepts, hierarchy, replace(COUNTING, opening_bonus=0))
        .patient_counts(content)
        .astype(np.float64)
    )
    patients_with = counts.minimum(1).sum(axis=0).tolist()
    tallies.patients_with_stem.update(dict(zip(stems, patients_with, strict=False)))
    tallies.patients_with_concept.update(dict(zip(concepts, patients_with[len(stems) :], strict=True)))
    tallies.stem_uses.update(dict(zip(stems, counts.sum(axis=0).tolist(), strict=False)))


def _count_mention_words(content: Content, type_weights: dict[str, float], tallies: _Tallies) -> None:
    ids, mention_id = distinct(content.mentions["concept_id"])
    texts, mention_text = distinct(content.mentions["text"])
    weights = np.array([type_weights.get(c, 1.0) for c in ids])[mention_id] * content.weight[content.mention_sentence]
    for text, uses in zip(texts, np.bincount(mention_text, weights).tolist(), strict=True):
        for stem in content_stems(re.findall(r"\w+", text.lower())):
            tallies.stem_uses_in_mentions[stem] += uses


def _values(counts: Counter[str], keys: Iterable[str]) -> Floats:
    return np.array([counts[key] for key in keys], np.float32)
