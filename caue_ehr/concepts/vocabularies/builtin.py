"""The built-in vocabulary: open terminologies, and the everyday clinical terms that they lack."""

import re
from importlib.metadata import version

from caue_ehr.concepts.vocabularies import open_sources
from caue_ehr.concepts.vocabularies.kinds import set_kinds
from caue_ehr.concepts.vocabularies.merging import family, link_by_head, merge
from caue_ehr.concepts.vocabularies.own_terms import with_own_terms
from caue_ehr.concepts.vocabularies.vocabulary import Concept, Vocabulary

_HAS_ADJECTIVE = re.compile(r"(\w{2,}(?:emi|peni|thermi|uri|plegi|phasi|capni))a|(\w+pne)a")


def builtin_versions() -> dict[str, str]:
    return {package: version(package) for package in open_sources.FILES}


def builtin_vocabulary() -> Vocabulary:
    sources = open_sources.read_sources()
    concepts = with_own_terms(merge(sources))
    link_by_head(concepts)
    set_kinds(concepts, [link for source in sources for link in source.filings])
    _add_adjectives(concepts)
    return Vocabulary.of(concepts, builtin_versions())


def _add_adjectives(concepts: list[Concept]) -> None:
    """Add problems' adjectives as names. A patient with hypokalemia is hypokalemic, and one with apnea apneic."""
    taken = {name.lower() for concept in concepts for name in concept.names}
    for concept in concepts:
        if family(concept) == "problem" and (noun := _HAS_ADJECTIVE.fullmatch(concept.names[0])):
            adjective = f"{noun[1]}c" if noun[1] else f"{noun[2]}ic"
            concept.names += [adjective] * (adjective.lower() not in taken)
