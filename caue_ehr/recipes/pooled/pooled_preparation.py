"""What the default recipe's epochs start from."""

from pathlib import Path

import numpy as np
from scipy import sparse

from caue_ehr.concepts.roles import Role
from caue_ehr.concepts.tagger import Tagger
from caue_ehr.features.content import hashes
from caue_ehr.features.lexicon import Lexicon
from caue_ehr.features.ragged import Arrays, Floats, Ints, Ragged
from caue_ehr.features.training_set import TrainingSet
from caue_ehr.recipes.pooled.encoding import encode_patients
from caue_ehr.recipes.pooled.entries import ENTRY
from caue_ehr.recipes.pooled.feature_choice import concept_roles, weights_by_type
from caue_ehr.recipes.pooled.feature_counts import Hierarchy
from caue_ehr.recipes.pooled.pooled_settings import PooledSettings
from caue_ehr.recipes.pooled.prior_knowledge import PriorKnowledge
from caue_ehr.recipes.pooled.starting_vectors import starting_vectors
from caue_ehr.recipes.pooled.turning import new_turns
from caue_ehr.recipes.pooled.weighting import COUNTING
from caue_ehr.storage.stage_times import stage

START_SAMPLE_PATIENTS = 20_000
START_SAMPLE_ENTRIES = 10_000_000
# The first dimensions tell kinds of patient apart, and the rest single conditions. Training improves the former and
# soon blurs the latter, so they learn at different paces. Body sites and procedures, too, say most about the kind.
BROAD_DIMENSIONS = 60
BROAD_PACE, FINE_PACE = 2.7, 0.7
BROAD_SETTING_GAIN = 6.0


def prepare_pooled(training: TrainingSet, config: PooledSettings, folder: Path) -> tuple[Lexicon, Arrays]:
    climbs = config.pooling.ancestors and training.corpus.manifest.concept_source == "tagger"
    hierarchy = Hierarchy(Tagger.load(training.corpus.folder / "tagger").vocabulary if climbs else None)
    roles, entries = concept_roles(training), folder / "entries"
    chosen, patient_rows = encode_patients(training, hierarchy, weights_by_type(roles), config, entries)
    lexicon, weights, words = chosen.lexicon, chosen.weights_F, len(chosen.lexicon.words)
    with stage("starting vectors"):
        values = _sample(entries, patient_rows[np.argsort(hashes(training.patient_ids))], len(weights))
        weights = _balanced(weights, values, words, config.pooling.concept_scale)
        prior = PriorKnowledge.of(
            values[:, :words], lexicon.words, chosen.meaning_weights_W, chosen.rare_meaning_weight
        )
        meant = values[:, :words] @ prior.words_WK
        values.data *= weights.take(values.indices)
        vectors = starting_vectors(values, lexicon.words, config.dimensions, config.seed, training.map, meant)
        vectors, directions = np.split(vectors, [len(weights)])
        vectors[:words] += prior.words_WK @ directions / weights[:words, None]
    np.savez(folder / "index.npz", patient_rows=patient_rows, subjects=training.subject_numbers, weights=weights)

    is_setting = [bool(roles.get(concept, 0) & (Role.SITE | Role.PROCEDURE)) for concept in lexicon.concepts]
    is_broad = np.arange(config.dimensions) < BROAD_DIMENSIONS
    vectors[words:][np.ix_(np.array(is_setting, bool), is_broad)] *= BROAD_SETTING_GAIN
    paces = np.where(is_broad, BROAD_PACE, FINE_PACE).astype(np.float32)
    turns = new_turns(config.dimensions, config.seed)
    arrays: Arrays = {"features": vectors / paces, "paces": paces, "feature_weights": weights, "turns": turns}
    return lexicon, arrays | prior.arrays(directions, weights, paces[is_broad])


def _sample(path: Path, rows: Ints, features: int) -> sparse.csr_array:
    """The saturated counts in as many of these rows as a sample may have."""
    entries, rows = Ragged.open(path, ENTRY), rows[:START_SAMPLE_PATIENTS]
    sample = entries.read(path, rows[: np.searchsorted(np.cumsum(entries.lengths[rows]), START_SAMPLE_ENTRIES) + 1])
    cells = sample.values["feature"].copy(), sample.offsets.astype(np.int32)
    return sparse.csr_array((COUNTING.saturate(sample.values["count"]), *cells), (len(sample), features))


def _balanced(weights: Floats, values: sparse.csr_array, word_count: int, concept_scale: float) -> Floats:
    """Rescale the weights of words and of concepts.

    Scaled so that a typical patient's words have length 1, whatever the size and depth of the vocabulary.
    """
    energy = values.power(2).mean(axis=0) * weights**2
    scale = np.full(len(weights), (energy[:word_count].sum() or 1) ** -0.5)
    scale[word_count:] = concept_scale / np.sqrt(energy[word_count:].sum() or 1)
    return np.asarray(weights * scale, np.float32)
