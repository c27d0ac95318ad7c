"""Which features the default recipe keeps, and the weight of each."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from caue_ehr.concepts.roles import Role, roles_of
from caue_ehr.features.common_words import no_common_words
from caue_ehr.features.lexicon import Lexicon
from caue_ehr.features.ragged import Floats
from caue_ehr.features.training_set import TrainingSet
from caue_ehr.recipes.pooled.pooled_settings import PooledSettings
from caue_ehr.recipes.pooled.tallies import COUNTS, Tallies
from caue_ehr.recipes.pooled.weighting import rarity

ROLE_WEIGHTS = {Role.PROBLEM: 1.0, Role.ORGANISM: 0.7, Role.SITE: 0.4, Role.DRUG: 0.35, Role.PROCEDURE: 0.25}
OTHER_ROLE_WEIGHT = 0.15
CLINICAL_WORD_BONUS = 3
# Common conditions matter to who is similar, so rarity counts for less among concepts than among words.
WORD_RARITY_POWER, CONCEPT_RARITY_POWER = 0.8, 0.6
MEANING_RARITY_POWER, CLINICAL_MEANING_BONUS = 0.6, 6
RARE_STEM_PATIENTS, RARE_STEM_CLINICAL = 1.5, 0.3
"""Assumed of every stem that is not kept, so that a model says nothing of which ones the notes had."""


class ChosenFeatures(NamedTuple):
    lexicon: Lexicon
    weights_F: Floats
    meaning_weights_W: Floats
    rare_meaning_weight: float


def concept_roles(training: TrainingSet) -> dict[str, int]:
    table = training.corpus.concepts
    return dict(zip(table["concept_id"].to_pylist(), roles_of(table["types"].combine_chunks()).tolist(), strict=True))


def weights_by_type(roles: dict[str, int]) -> dict[str, float]:
    return {
        concept: next((weight for role, weight in ROLE_WEIGHTS.items() if own & role), OTHER_ROLE_WEIGHT)
        for concept, own in roles.items()
    }


def choose_features(
    training: TrainingSet, tallies: Tallies, common: pa.Array, type_weights: dict[str, float], config: PooledSettings
) -> ChosenFeatures:
    stems, concepts = tallies.most_frequent(config.words.limit, config.concepts.limit, common)
    if not stems and not concepts:
        raise no_common_words(training.corpus.folder)

    patients, ids = len(training.patient_ids), concepts["term"].to_pylist()
    with_stem, uses, uses_in_mentions = (np.asarray(stems[name], np.float32) for name in COUNTS)
    clinical = np.minimum(uses_in_mentions / (uses + 1), 1)
    word_weights = rarity(with_stem, patients, WORD_RARITY_POWER) * (1 + CLINICAL_WORD_BONUS * clinical)
    # A meaning is as well known for a rare stem as for a common one, so these are not damped.
    meant = rarity(np.append(with_stem, RARE_STEM_PATIENTS), patients, MEANING_RARITY_POWER, few=0)
    meant *= 1 + CLINICAL_MEANING_BONUS * np.append(clinical, RARE_STEM_CLINICAL)
    concept_weights = rarity(np.asarray(concepts["patients"], np.float32), patients, CONCEPT_RARITY_POWER)
    concept_weights *= np.array([type_weights.get(concept, 1.0) for concept in ids], np.float32)
    lexicon = Lexicon(stems["term"].to_pylist(), ids, training.concept_names(ids))
    return ChosenFeatures(lexicon, np.concatenate([word_weights, concept_weights]), meant[:-1], float(meant[-1]))
