"""Writes the built-in meanings again, which `make meanings` does. No note is read.

A stem has two views: a pretrained encoder's vector of it, and where the vocabulary files the concepts that it names.
"""

from collections import Counter
from itertools import chain

import numpy as np
import torch
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd
from torch import Tensor

from caue_ehr.concepts.distilling import centred, load_encoder, main_directions, meant
from caue_ehr.concepts.roles import Role
from caue_ehr.concepts.tagger import Tagger
from caue_ehr.concepts.vocabularies.vocabulary import Vocabulary
from caue_ehr.features.content import look_up
from caue_ehr.features.meanings import LETTERS, MEANINGS_FILE, Meanings
from caue_ehr.features.ragged import owners
from caue_ehr.features.word_stems import content_stems
from caue_ehr.recipes.pooled.feature_counts import Hierarchy, tally
from caue_ehr.text.english import english

DIMENSIONS, FILING_DIMENSIONS = 128, 200
EVERYDAY_WORDS = 30_000
SMALLEST_GROUP = 8
EVENING_POWER = 0.5
"""With 1 every dimension would vary alike, and with 0 the broadest would drown the rest."""


def spellings(vocabulary: Vocabulary, named: list[set[str]]) -> dict[str, str]:
    """The stems to keep, each with its commonest word. Most words that name one drug alone are rare brands."""
    clinical, everyday = Counter(chain.from_iterable(named)), Counter(english().word_frequency.dictionary)
    kept = {word for word, concepts in clinical.items() if concepts > 1 or word in everyday}
    kept.update(*(own for own, roles in zip(named, vocabulary.roles, strict=True) if not roles & Role.DRUG))
    kept.update(word for word, _ in everyday.most_common(EVERYDAY_WORDS) if LETTERS.fullmatch(word))
    words = sorted(kept, key=lambda word: (clinical[word], everyday[word], word))
    return {stem: word for stem, word in sorted(dict(zip(content_stems(words), words, strict=True)).items()) if stem}


def filing(vocabulary: Vocabulary, named: list[set[str]], stems: list[str]) -> Tensor:
    """Stems are alike if they name concepts of the same groups, as "femoral" and "tibial" do. 0 if one names none."""
    ids = vocabulary.column("concept_id").to_pylist()
    groups_CG = _has(Hierarchy(vocabulary).lineages(ids), ids)
    sizes_G = groups_CG.sum(axis=0)
    groups_CG = normalize(groups_CG @ sparse.diags_array(np.log(len(ids) / sizes_G) * (sizes_G >= SMALLEST_GROUP)))
    stems_CS = normalize(_has([sorted(set(content_stems(list(own)))) for own in named], stems))
    filed_SG = normalize(sparse.csr_array(stems_CS.T @ groups_CG).sqrt()).astype(np.float32)
    directions_SK, lengths_K, _ = randomized_svd(filed_SG, FILING_DIMENSIONS, n_iter=2, random_state=0)
    return centred(torch.from_numpy(directions_SK * lengths_K)) * torch.from_numpy(filed_SG.sum(axis=1) > 0)[:, None]


def _has(rows: list[list[str]], columns: list[str]) -> sparse.csr_array:
    found = look_up(chain.from_iterable(rows), {name: column for column, name in enumerate(columns)})
    places = owners(np.array(list(map(len, rows))))
    return tally(places, found, np.ones(len(found), np.float32), (len(rows), len(columns)))


def main() -> None:
    vocabulary = Tagger.compile().vocabulary
    named = [set(LETTERS.findall(" ".join(names).lower())) for names in vocabulary.column("names").to_pylist()]
    words = spellings(vocabulary, named)
    views = [centred(meant(load_encoder(), list(words.values()))), filing(vocabulary, named, list(words))]
    vectors_SK = main_directions(views, DIMENSIONS).flip(1)
    meanings = Meanings.of(list(words), (vectors_SK / vectors_SK.norm(dim=0) ** EVENING_POWER).numpy())
    np.savez_compressed(MEANINGS_FILE, allow_pickle=False, **meanings.arrays())
    print(f"{MEANINGS_FILE}: {len(words):,} stems")


if __name__ == "__main__":
    main()
