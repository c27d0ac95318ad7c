"""How often a normalizer and its tagger are right on annotated documents."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from caue_ehr.concepts.normalizer.annotations import Document
from caue_ehr.concepts.normalizer.ids import ConceptIds, answered_documents
from caue_ehr.concepts.normalizer.model import Normalizer
from caue_ehr.concepts.tagger import TAGGER_FOLDER, Tagger
from caue_ehr.config.concepts import LinkConfig
from caue_ehr.text.pieces import Flags

RESAMPLES = 1000


def score_folder(model: Path, source: Path, config: LinkConfig) -> dict[str, Any]:
    normalizer = Normalizer.load(model)
    documents = answered_documents(source, ConceptIds(normalizer.vocabulary), config.encoding)
    tagging = score_tagging(Tagger.load(model / TAGGER_FOLDER), documents)
    return score_links(normalizer, documents, config) | {"tagging": tagging}


def score_links(normalizer: Normalizer, documents: Sequence[Document], config: LinkConfig) -> dict[str, Any]:
    """The normalizer's accuracy.

    A mention is right if its set of concepts is, and leniently if it shares one. The interval is over documents.
    """
    seen = {example.text.lower() for example in normalizer.examples if example.written}
    rows = []
    for number, document in enumerate(documents):
        for mention, link in zip(document.annotations, normalizer.link_document(document, config), strict=True):
            gold, found = set(mention.concept_ids or ()), set(link.concept_ids)
            rows.append(
                (gold == found, gold == found or bool(gold & found), mention.text.lower() in seen, link.level, number)
            )
    strict, lenient, was_seen, levels, owners = np.array(rows, np.int64).T

    def part(chosen: Flags) -> dict[str, Any]:
        count = int(chosen.sum())
        means = {
            name: float(right[chosen].mean()) if count else None
            for name, right in (("accuracy", strict), ("lenient", lenient))
        }
        return {"mentions": count, "share": count / len(rows), **means}

    draws = np.random.default_rng(0).choice(np.unique(owners), (RESAMPLES, len(np.unique(owners))))
    resampled = np.bincount(owners, strict)[draws].sum(axis=1) / np.bincount(owners)[draws].sum(axis=1)
    return {
        **part(levels > 0),
        "interval": np.quantile(resampled, [0.025, 0.975]).tolist(),
        "unseen": part(was_seen == 0),
        "levels": {str(level): part(levels == level) for level in np.unique(levels)},
    }


def score_tagging(tagger: Tagger, documents: Sequence[Document]) -> dict[str, float]:
    """Micro averages over each raw text's set of concepts, and the accuracy of linking spans by greatest overlap."""
    shared = tagged = wanted = linked = mentions = 0
    for document in documents:
        reading = tagger.read(document.text)
        found = {mention.concept_id for mention in reading.mentions}
        gold = {key for mention in document.annotations for key in mention.concept_ids or ()}
        shared, tagged, wanted = shared + len(found & gold), tagged + len(found), wanted + len(gold)
        for annotation in document.annotations:
            mention = reading.mention_at(annotation.spans[0][0], annotation.spans[-1][1])
            linked += annotation.concept_ids == ((mention.concept_id,) if mention else ())
            mentions += 1
    return {
        "precision": shared / max(tagged, 1),
        "recall": shared / max(wanted, 1),
        "f1": 2 * shared / max(tagged + wanted, 1),
        "overlap_accuracy": linked / max(mentions, 1),
    }
