"""Makes one vocabulary of several terminologies that share no ids, by their names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from caue_ehr.concepts.tagging.keys import name_keys
from caue_ehr.concepts.vocabularies.vocabulary import Concept

# Only concepts of one family can be the same: "Thyroid" is a gland and a drug.
FAMILIES = {
    **dict.fromkeys(["disease", "finding", "event"], "problem"),
    **dict.fromkeys(["drug", "substance", "test"], "substance"),
    **{kind: kind for kind in ("procedure", "organism", "anatomy")},
}
TITLE, SYNONYM, INCLUDED = range(3)
ABBREVIATION_CHARACTERS = 5

_QUALIFIER = re.compile(r" (?:of|with|without|due to|in|from|following|secondary to) ")
_NOT_A_KIND = re.compile(r"\b(?:non|no|not|absen|lack|abnormal|history|screening|pseudo|anti|and|or)|,", re.IGNORECASE)


@dataclass
class Terminology:
    """Concepts whose names mean exactly that concept, and for each id the names that may be narrower."""

    concepts: list[Concept]
    included: dict[str, list[str]] = field(default_factory=dict)
    filings: list[tuple[str, str]] = field(default_factory=list)
    """Links from a concept to a parent that it need not be a kind of. `merge` adds those that it makes."""


@dataclass(slots=True)
class _Claim:
    """A concept's claim to a name."""

    rank: int
    source: int
    concept: Concept
    name: str


def family(concept: Concept) -> str:
    return FAMILIES[concept.types[0]]


def merge_keys(names: Sequence[str]) -> list[int]:
    """Equal for names with the same stems. One word alone must be the same word, not just the same stem."""
    keys, sizes = name_keys(names)
    keys["stems"][sizes == 1] = keys["lemmas"][sizes == 1]
    directed = [row for row, name in enumerate(names) if "-to-" in name]  # "Left-to-right" is not "right-to-left".
    keys["stems"][directed] = keys["order"][directed]
    keys["stems"][sizes == 0] = ~keys["cased"][sizes == 0]
    return list(keys["stems"].tolist())


def cede_title(concept: Concept) -> None:
    """Give a concept a title that is never matched.

    A concept whose title went to another stays in its hierarchy, under a title that no text has.
    """
    concept.names[0] = f"{concept.names[0]} ({concept.concept_id})"


def ceded_title(name: str) -> str | None:
    """The title that a concept of this name gave up, if it did."""
    found = re.fullmatch(r"(.+) \([A-Z0-9]+:\S+\)", name)
    return found[1] if found else None


def plain_title(name: str) -> str:
    """A name without the id that tells it from a namesake."""
    return ceded_title(name) or name


def is_abbreviation(name: str) -> bool:
    return len(name) <= ABBREVIATION_CHARACTERS and name.isupper()


def merge(sources: Sequence[Terminology]) -> list[Concept]:
    """Make one list of concepts from several terminologies.

    Concepts of different sources become one if they share an exact name, and keep the parents of both.

    Every name goes to one concept: a title before a synonym before an inclusion, an earlier source before a later.
    The owner becomes a child of the other claimants, so that no source's hierarchy is lost.
    """
    claims = [
        _Claim(rank, number, concept, name)
        for rank in (TITLE, SYNONYM, INCLUDED)
        for number, source in enumerate(sources)
        for concept in source.concepts
        for name in (concept.names[:1], concept.names[1:], source.included.get(concept.concept_id, ()))[rank]
    ]
    rivals = defaultdict(list)
    for claim, key in zip(claims, merge_keys([claim.name for claim in claims]), strict=True):
        rivals[key].append(claim)
    pairs = [
        (owner, other)
        for owner, *others in rivals.values()
        for other in others
        if other.concept is not owner.concept and not is_abbreviation(other.name)
    ]
    related = [pair for pair in pairs if _comparable(*pair)]
    merged_into = _merge_equals(pair for pair in related if pair[1].rank < INCLUDED and not _is_narrower(*pair))
    for owner, other in related:
        child, parent = (other, owner) if _is_narrower(owner, other) else (owner, other)
        child.concept.parents.append(parent.concept.concept_id)
        if parent is other and other.rank == INCLUDED:
            sources[other.source].filings.append((child.concept.concept_id, parent.concept.concept_id))

    def final(concept: Concept) -> Concept:
        return merged_into.get(concept.concept_id, concept)

    for owner, other in pairs:
        if final(other.concept) is not final(owner.concept):
            other.name = ""
    concepts = {concept.concept_id: concept for source in sources for concept in source.concepts}
    for concept in concepts.values():
        del concept.names[1:]
    for claim in claims:
        if claim.name:
            final(claim.concept).names.append(claim.name)
        elif claim.rank == TITLE:
            cede_title(claim.concept)
    for concept in concepts.values():
        concept.parents = [final(concepts[parent]).concept_id for parent in concept.parents if parent in concepts]
    for absorbed_id, target in merged_into.items():
        absorbed = concepts.pop(absorbed_id)
        target.other_ids += [absorbed_id, *absorbed.other_ids]
        target.parents += absorbed.parents
        target.types = sorted({*target.types, *absorbed.types})
    return list(concepts.values())


def _comparable(owner: _Claim, other: _Claim) -> bool:
    # HPO's "Abnormality of the heart" is any finding there. MeSH's "Heart Abnormalities" are malformations.
    grouping = any(claim.concept.names[0].startswith("Abnormal") for claim in (owner, other))
    same_kind = family(owner.concept) == family(other.concept)
    return owner.rank < INCLUDED and owner.source != other.source and same_kind and not grouping


def _is_narrower(owner: _Claim, other: _Claim) -> bool:
    """HPO gives "Urinary tract infections" as an exact synonym of "Recurrent urinary tract infections"."""
    broad, narrow = ({word.rstrip("s") for word in claim.concept.names[0].lower().split()} for claim in (owner, other))
    return other.rank == SYNONYM and broad < narrow


def _merge_equals(pairs: Iterable[tuple[_Claim, _Claim]]) -> dict[str, Concept]:
    """Each absorbed id, to the earlier concept that takes it. That takes one from each source, titles first."""
    merged_into: dict[str, Concept] = {}
    members: dict[str, set[int]] = {}
    for pair in sorted(pairs, key=lambda pair: pair[0].rank + pair[1].rank):
        earlier, later = sorted(pair, key=lambda claim: claim.source)
        target = merged_into.get(earlier.concept.concept_id, earlier.concept)
        taken = members.get(target.concept_id, set())
        key = later.concept.concept_id
        if later.source not in taken and key not in merged_into and key not in members:
            members[target.concept_id] = taken | {later.source}
            merged_into[key] = target
    return merged_into


def link_by_head(concepts: Sequence[Concept]) -> None:
    """Give concepts the parent that their title's head names.

    "Radical prostatectomy" is a prostatectomy, and "Abscess of liver" an abscess, whichever source has each.
    """
    linkable = [concept for concept in concepts if family(concept) in ("problem", "procedure")]
    named = [(name, concept) for concept in linkable for name in concept.names[1:] if not is_abbreviation(name)]
    named += [(concept.names[0], concept) for concept in reversed(linkable)]
    by_key = dict(zip(merge_keys([name for name, _ in named]), (concept for _, concept in named), strict=True))
    heads = [(head, concept) for concept in linkable for head in _heads(concept.names[0])]
    linked = set()
    for (_, concept), key in zip(heads, merge_keys([head for head, _ in heads]), strict=True):
        parent = by_key.get(key, concept)
        if parent is not concept and family(parent) == family(concept) and concept.concept_id not in linked:
            concept.parents.append(parent.concept_id)
            linked.add(concept.concept_id)


def _heads(title: str) -> list[str]:
    """The title with less and less of what qualifies it."""
    head = _QUALIFIER.split(title, maxsplit=1)[0]
    if _NOT_A_KIND.search(head):
        return []
    shorter = title.split(" ", 1)[1:] if " " in head else []
    return [*shorter, *([head] if head != title else []), *head.split(" ", 2)[2:]]
