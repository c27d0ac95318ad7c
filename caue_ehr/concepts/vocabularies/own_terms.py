"""Joins the project's own terms, which lie in tables/, to the open terminologies."""

from collections import defaultdict

from caue_ehr.concepts.facts.measures import measures_of
from caue_ehr.concepts.tagging.lab_findings import levels
from caue_ehr.concepts.tagging.sense_rules import OPEN, sense_rules
from caue_ehr.concepts.vocabularies.merging import cede_title, family, is_abbreviation, merge_keys
from caue_ehr.concepts.vocabularies.vocabulary import Concept
from caue_ehr.concepts.wordlists import builtin_tables, table_rows
from caue_ehr.text.phrases import spelled_out

TERM_TABLES = ("problems", "findings", "drugs", "tests", "procedures", "organisms", "anatomy")
APART = "+"
"""Before a first name that a terminology wrongly gives as a synonym, as MeSH gives "Erosion" for "Tooth Erosion"."""


def with_own_terms(concepts: list[Concept]) -> list[Concept]:
    """Add the project's own terms.

    A term extends and renames the concept that has its first name, or else is a new concept.
    """
    terms = [*_listed_terms(), *_level_terms()]
    terms += _measure_terms({concept.names[0].lower() for concept in (*terms, *concepts)})
    names = list({name: None for term in terms for name in (*term.names, *term.parents, *term.treats)})
    names += [name for concept in concepts for name in concept.names]
    key_of = dict(zip(names, merge_keys(names), strict=True))
    ours = _place(terms, concepts, key_of)
    concepts = _take_names(concepts, ours, key_of)
    by_name = {concept.names[0].lower(): concept for concept in reversed(concepts)}
    for rule in sense_rules(builtin_tables().senses):
        if rule.meaning and rule.meaning != OPEN:
            by_name[rule.meaning.lower()].names.append(rule.name)
    return concepts


def _listed_terms() -> list[Concept]:
    """The terms of the tables. Until it is placed, a term's id says whether it stays apart."""
    return [
        Concept(
            APART if names.strip().startswith(APART) else "",
            spelled_out(names.strip().removeprefix(APART)),
            kinds.split(),
            spelled_out(parents),
            treats=spelled_out(treats),
        )
        for table in TERM_TABLES
        for kinds, parents, treats, listed in table_rows(table)
        for names in listed.split(",")
    ]


def _level_terms() -> list[Concept]:
    """The findings of lab tests.

    "Hyperkalemia" is also "high potassium". Word order and synonyms of the test are the tagger's work.
    """
    return [
        Concept("", [*spelled_out(names), *spelled_out(f"{{{words}}} {level.test}")], ["finding"])
        for level in levels(builtin_tables().levels)
        for words, names in (("increased|high", level.high), ("decreased|low", level.low))
        if names
    ]


def _measure_terms(known: set[str]) -> list[Concept]:
    """The measures that are no concept yet."""
    return [
        Concept("", [measure.name], ["test"], [] if "body" in measure.traits else ["Laboratory test"])
        for measure in measures_of(builtin_tables().measures)
        if measure.plausible and measure.name.lower() not in known
    ]


def _place(terms: list[Concept], concepts: list[Concept], key_of: dict[str, int]) -> dict[str, list[str]]:
    """Gives each term a concept, adding those that are new. Returns the names that each such concept gets from us."""
    titled = {(family(concept), key_of[concept.names[0]]): concept for concept in reversed(concepts)}
    known = {(family(concept), key_of[name]): concept for concept in concepts for name in concept.names[1:]} | titled
    ours: dict[str, list[str]] = defaultdict(list)
    for term in terms:
        place = family(term), key_of[term.names[0]]
        found = (titled if term.concept_id == APART else known).get(place)
        if found is None and family(term) == "problem":
            others = (titled.get(("problem", key_of[name])) for name in term.names if not is_abbreviation(name))
            found = next((other for other in others if other and other.concept_id not in ours), None)
        # HPO holds "Cancer" as a synonym of "Neoplasm". Once we have named the one, the other is a concept below it.
        if found is None or key_of[ours.get(found.concept_id, term.names)[0]] != place[1]:
            concept_id = f"CAUE:{term.names[0].lower().replace(' ', '_')}"
            found = Concept(concept_id, term.names[:1], parents=[found.concept_id] if found else [])
            concepts.append(found)
        titled[place] = known[place] = found
        found.types += term.types
        term.concept_id = found.concept_id
        ours[term.concept_id] += term.names
    by_id = {concept.concept_id: concept for concept in concepts}
    for term in terms:
        by_id[term.concept_id].parents += [known[family(term), key_of[name]].concept_id for name in term.parents]
        by_id[term.concept_id].treats += [known["problem", key_of[name]].concept_id for name in term.treats]
    return ours


def _take_names(concepts: list[Concept], ours: dict[str, list[str]], key_of: dict[str, int]) -> list[Concept]:
    """Move our names from other concepts to ours.

    Our names are ours alone. A problem whose title is one of them is the same problem, and is merged into ours.
    """
    by_id = {concept.concept_id: concept for concept in concepts}
    taken = {key_of[name]: key for key, listed in ours.items() for name in listed}
    merged: dict[str, str] = {}
    for concept in concepts:
        title, own_id = concept.names[0], concept.concept_id
        kept = [name for name in concept.names[1:] if taken.get(key_of[name], own_id) == own_id]
        owner = by_id[taken.get(key_of[title], own_id)]
        alike = owner is not concept and family(owner) == family(concept) and not is_abbreviation(title)
        if alike and family(concept) == "problem" and own_id not in ours:
            merged[own_id] = owner.concept_id
        elif owner is not concept:
            owner.parents += [own_id] * alike
            cede_title(concept)
        concept.names = [*ours.get(own_id, ()), concept.names[0], *kept]
    for own_id, owner_id in merged.items():
        absorbed, owner = by_id.pop(own_id), by_id[owner_id]
        owner.names += absorbed.names
        owner.parents += absorbed.parents
        owner.other_ids += [own_id, *absorbed.other_ids]
    for concept in by_id.values():
        concept.parents = [merged.get(key, key) for key in concept.parents]
        concept.treats = [merged.get(key, key) for key in concept.treats]
    return list(by_id.values())
