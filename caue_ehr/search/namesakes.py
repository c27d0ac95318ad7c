"""Terms that a model links only because they share a word, as depression and ST segment depression do."""

import re
from collections.abc import Collection
from typing import NamedTuple

from caue_ehr.concepts.roles import Role
from caue_ehr.criteria.term_lookup import TermLookup
from caue_ehr.features.word_stems import content_stems
from caue_ehr.search.terms import Term

Pair = tuple[Term, Term]
"""A result's term, and the query's."""


class _Named(NamedTuple):
    stems: list[str]
    """Empty for a body site, whose name means the same wherever it stands."""
    row: int
    """Of the hierarchy, or -1."""


def namesakes_among(pairs: Collection[Pair], lookup: TermLookup) -> set[Pair]:
    """Those that share the last word of a name, unless one is a kind of the other or both of a thing so named.

    So back pain stays a reason for chest pain, since both are pain.
    """
    vocabulary, hierarchy = lookup.vocabulary, lookup.hierarchy
    pairs = [(own, asked) for own, asked in pairs if own != asked and asked.is_concept]
    ids = sorted({term.key for pair in pairs for term in pair if term.is_concept})
    rows = vocabulary.rows(ids)
    titles = vocabulary.preferred_names.take(rows.clip(0)).to_pylist()
    is_compared = (rows >= 0) & (vocabulary.roles[rows] != Role.SITE)
    named = {
        key: _Named(_stems(title) if compared else [], row)
        for key, title, compared, row in zip(ids, titles, is_compared, hierarchy.rows(ids).tolist(), strict=True)
    }

    def only_share_a_word(own: Term, asked: Term) -> bool:
        one, other = named[own.key] if own.is_concept else _Named([own.key], -1), named[asked.key]
        if not (shared := {*one.stems[-1:], *other.stems[-1:]} & set(one.stems) & set(other.stems)):
            return False
        above = hierarchy.at_or_above([other.row])
        if not own.is_concept:
            return one.stems not in [other.stems, *(_stems(hierarchy.names[row]) for row in above.nonzero()[0])]
        both = (above & hierarchy.at_or_above([one.row])).nonzero()[0].tolist()
        return all(row not in (one.row, other.row) and shared.isdisjoint(_stems(hierarchy.names[row])) for row in both)

    return {pair for pair in pairs if only_share_a_word(*pair)}


def _stems(name: str) -> list[str]:
    return list(filter(None, content_stems(re.findall(r"\w+", name.lower()))))
