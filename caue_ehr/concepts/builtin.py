"""The built-in vocabulary: open terminologies, and the everyday clinical terms that they lack."""

from collections import defaultdict
from importlib.metadata import version

from caue_ehr.concepts import open_sources
from caue_ehr.concepts.merging import cede_title, family, is_abbreviation, link_by_head, merge, merge_keys
from caue_ehr.concepts.vocabulary import Concept, Vocabulary
from caue_ehr.concepts.wordlists import table_rows

TERM_TABLES = ("problems", "drugs", "tests", "procedures", "organisms", "anatomy")


def builtin_versions() -> dict[str, str]:
    return {package: version(package) for package in open_sources.FILES}


def builtin_vocabulary() -> Vocabulary:
    concepts = _with_clinical_terms(merge(open_sources.read_sources()))
    link_by_head(concepts)
    return Vocabulary.of(concepts, builtin_versions())


def _with_clinical_terms(concepts: list[Concept]) -> list[Concept]:
    """A term in our tables extends and renames the concept that has its first name, or else is a new concept."""
    terms = [
        Concept("", _parted(names), [kind], _parted(parents), treats=_parted(treats))
        for table in TERM_TABLES
        for kind, parents, treats, listed in table_rows(table)
        for names in listed.split(",")
    ]
    names = list({name: None for term in terms for name in (*term.names, *term.parents, *term.treats)})
    names += [name for concept in concepts for name in concept.names]
    key_of = dict(zip(names, merge_keys(names), strict=True))
    known = {(family(concept), key_of[name]): concept for concept in concepts for name in concept.names[1:]}
    known |= {(family(concept), key_of[concept.names[0]]): concept for concept in reversed(concepts)}

    ours: dict[str, list[str]] = defaultdict(list)
    for term in terms:
        place = family(term), key_of[term.names[0]]
        found = known.get(place)
        # HPO holds "Cancer" as a synonym of "Neoplasm". Once we have named the one, the other is a concept below it.
        if found is None or key_of[ours.get(found.concept_id, term.names)[0]] != place[1]:
            concept_id = f"CAUE:{term.names[0].lower().replace(' ', '_')}"
            known[place] = Concept(concept_id, term.names[:1], parents=[found.concept_id] if found else [])
            concepts.append(known[place])
        known[place].types += term.types
        term.concept_id = known[place].concept_id
        ours[term.concept_id] += term.names
    by_id = {concept.concept_id: concept for concept in concepts}
    for term in terms:
        by_id[term.concept_id].parents += [known[family(term), key_of[name]].concept_id for name in term.parents]
        by_id[term.concept_id].treats += [known["problem", key_of[name]].concept_id for name in term.treats]

    # Our names are ours alone.
    taken = {key_of[name]: key for key, listed in ours.items() for name in listed}
    for concept in concepts:
        kept = [name for name in concept.names[1:] if taken.get(key_of[name], concept.concept_id) == concept.concept_id]
        owner = by_id[taken.get(key_of[concept.names[0]], concept.concept_id)]
        if owner is not concept:
            if family(owner) == family(concept) and not is_abbreviation(concept.names[0]):
                owner.parents.append(concept.concept_id)
            cede_title(concept)
        concept.names = [*ours.get(concept.concept_id, ()), concept.names[0], *kept]
    return concepts


def _parted(cell: str) -> list[str]:
    return [name.strip() for name in cell.split("|") if name.strip()]
