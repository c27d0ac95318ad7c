"""The built-in vocabulary: open terminologies and the project's clinical terms, merged by name."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version

from caue_ehr.concepts import open_sources
from caue_ehr.concepts.keys import name_keys
from caue_ehr.concepts.open_sources import Source
from caue_ehr.concepts.vocabulary import Concept, Vocabulary
from caue_ehr.concepts.wordlists import table_rows

FAMILIES = {"disease": 0, "finding": 0, "event": 0, "drug": 1, "substance": 1, "test": 1, "procedure": 2}
ABBREVIATION_CHARACTERS = 5


def builtin_versions() -> dict[str, str]:
    return {package: version(package) for package in open_sources.FILES}


def builtin_vocabulary() -> Vocabulary:
    readers = ("phenotypes", "mesh_diseases", "diagnoses", "drugs", "procedures")
    concepts = merge([getattr(open_sources, reader)() for reader in readers])
    return Vocabulary.of(_with_clinical_terms(concepts), builtin_versions())


@dataclass(slots=True)
class _Claim:
    """A concept's claim to a name."""

    concept: Concept
    name: str
    source: int
    exact: bool


def merge(sources: Sequence[Source]) -> list[Concept]:
    """Concepts of different sources become one if they share an exact name, and keep the parents of both.

    Every name then goes to one concept: an exact claim before an inclusion, an earlier source before a later.
    The owner of an exact name becomes a child of those that only include it, so that no hierarchy is lost.
    """
    claims = [
        _Claim(concept, name, number, exact)
        for exact in (True, False)
        for number, source in enumerate(sources)
        for concept in source.concepts
        for name in (concept.names if exact else source.included.get(concept.concept_id, ()))
    ]
    rivals = defaultdict(list)
    for claim, key in zip(claims, _keys([claim.name for claim in claims]), strict=True):
        rivals[key].append(claim)
    contests = [found for found in rivals.values() if len(found) > 1 and not _is_abbreviation(found[0].name)]
    merged_into = _merge_equals(contests)

    def final(concept_id: str) -> str:
        return merged_into[concept_id].concept_id if concept_id in merged_into else concept_id

    for owner, *others in contests:
        for other in others:
            if owner.exact and other.source != owner.source and _family(other) == _family(owner):
                owner.concept.parents.append(other.concept.concept_id)
            if final(other.concept.concept_id) != final(owner.concept.concept_id):
                other.name = ""
    concepts = {concept.concept_id: concept for source in sources for concept in source.concepts}
    for concept in concepts.values():
        del concept.names[1:]
    for claim in claims:
        concepts[final(claim.concept.concept_id)].names += [claim.name] if claim.name else []
    for key, target in merged_into.items():
        absorbed = concepts.pop(key)
        target.other_ids += [key, *absorbed.other_ids]
        target.parents += absorbed.parents
        target.types = sorted({*target.types, *absorbed.types})
    for concept in concepts.values():
        concept.parents = [final(parent) for parent in concept.parents]
    return list(concepts.values())


def _merge_equals(contests: Sequence[Sequence[_Claim]]) -> dict[str, Concept]:
    """Each absorbed id, to the concept that takes it. That one takes at most one from each source, titles first."""
    merged_into: dict[str, Concept] = {}
    members: dict[str, set[int]] = {}
    pairs = [
        (owner, other)
        for owner, *others in contests
        for other in others
        if other.exact and other.source > owner.source and _family(other) == _family(owner)
    ]
    for owner, other in sorted(pairs, key=lambda pair: sum(claim.name != claim.concept.names[0] for claim in pair)):
        target = merged_into.get(owner.concept.concept_id, owner.concept)
        taken = members.get(target.concept_id, set())
        key = other.concept.concept_id
        if other.source not in taken and key not in merged_into and key not in members:
            members[target.concept_id] = taken | {other.source}
            merged_into[key] = target
    return merged_into


def _with_clinical_terms(concepts: list[Concept]) -> list[Concept]:
    """Each row of the project's table extends the concept that has its name, or else makes a new one."""
    rows = [[*row, "", "", ""][:5] for row in table_rows("clinical_terms")]
    named = [(name, concept) for concept in concepts for name in concept.names[1:]]
    named += [(concept.names[0], concept) for concept in reversed(concepts)]
    by_key = dict(zip(_keys([name for name, _ in named]), (concept for _, concept in named), strict=True))
    titles = [name for row in rows for name in (row[1], *_listed(row[3]), *_listed(row[4]))]
    key_of = dict(zip(titles, _keys(titles), strict=True))
    ours: dict[str, list[Concept]] = defaultdict(list)
    for kind, title, synonyms, _, _ in rows:
        if key_of[title] not in by_key:
            by_key[key_of[title]] = Concept(f"CAUE:{title.lower().replace(' ', '_')}", [title])
            concepts.append(by_key[key_of[title]])
        concept = by_key[key_of[title]]
        concept.types.append(kind)
        for name in (title, *_listed(synonyms)):
            ours[name].append(concept)
    for _, title, _, parents, treats in rows:
        by_key[key_of[title]].parents += [by_key[key_of[name]].concept_id for name in _listed(parents)]
        by_key[key_of[title]].treats += [by_key[key_of[name]].concept_id for name in _listed(treats)]
    taken = {name.lower() for name in ours}
    for concept in concepts:
        concept.names[1:] = [name for name in concept.names[1:] if name.lower() not in taken]
    for name, owners in ours.items():
        for concept in owners:
            concept.names.append(name)
    return concepts


def _listed(cell: str) -> list[str]:
    return [name.strip() for name in cell.split("|") if name.strip()]


def _keys(names: Sequence[str]) -> list[int]:
    """Equal for names with the same stems. One word alone must be the same word: hepatitis is not "hepatic"."""
    keys, sizes = name_keys(names)
    keys["stems"][sizes == 1] = keys["lemmas"][sizes == 1]
    return list(keys["stems"].tolist())


def _is_abbreviation(name: str) -> bool:
    return len(name) <= ABBREVIATION_CHARACTERS and name.isupper()


def _family(claim: _Claim) -> int:
    return FAMILIES[claim.concept.types[0]]
