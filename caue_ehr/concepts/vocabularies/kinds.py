"""Which links of the built-in vocabulary hold for a patient.

Terminologies file a name where a coder should look for it: ICD has "arthritis" under osteoarthritis, and "seizure"
under epilepsy. That helps a vector, and would put wrong patients into a cohort.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

from caue_ehr.concepts.vocabularies.merging import family, plain_title
from caue_ehr.concepts.vocabularies.vocabulary import Concept
from caue_ehr.concepts.wordlists import table_rows

_GENERAL_WORDS = {"disease", "disorder", "syndrome", "of", "the"}
_JOINER = re.compile(r" ?/ ?|,? and |, ")
_SALT = re.compile(r"(.+?) (?:[a-z]+(?:ate|ide)|sodium|potassium|calcium|magnesium)")
_WORD = re.compile(r"[a-z0-9]+")


def set_kinds(concepts: Sequence[Concept], filings: Sequence[tuple[str, str]]) -> None:
    """A concept is a kind of its parents. Of one that it is only filed under, its title must say so."""
    by_id = {key: concept for concept in concepts for key in (*concept.other_ids, concept.concept_id)}
    kinds = {concept.concept_id: list(concept.parents) for concept in concepts}
    for child, parent in ((by_id[one], by_id[other]) for one, other in filings):
        narrow, broad = _title_words(child), _title_words(parent)
        if narrow == broad:  # "Migraine" and "Migraine Disorders" are kinds of each other.
            kinds[parent.concept_id].append(child.concept_id)
        elif not broad < narrow and parent.concept_id in kinds[child.concept_id]:
            kinds[child.concept_id].remove(parent.concept_id)  # Once: another source may have the same link.
    _correct(kinds, concepts)
    _link_ingredients(kinds, [concept for concept in concepts if "drug" in concept.types])
    for concept in concepts:
        concept.kind_of = [key for key in dict.fromkeys(kinds[concept.concept_id]) if key != concept.concept_id]


def _title_words(concept: Concept) -> set[str]:
    title = plain_title(concept.names[0])
    return {word.removesuffix("s") for word in _WORD.findall(title.lower())} - _GENERAL_WORDS


def _link_ingredients(kinds: dict[str, list[str]], drugs: Sequence[Concept]) -> None:
    """Whoever takes "Lisinopril/hydrochlorothiazide" takes both, and so with the salts of a drug that has a class."""
    named = {name.lower(): drug.concept_id for drug in drugs for name in drug.names}
    classified = {drug.names[0].lower(): drug.concept_id for drug in drugs if kinds[drug.concept_id]}
    for drug in drugs:
        parts = _JOINER.split(drug.names[0].lower())
        found = [named.get(part) for part in parts if len(parts) > 1]
        found += [classified.get(salt[1]) for part in parts if (salt := _SALT.fullmatch(part))]
        kinds[drug.concept_id] += filter(None, found)


def _correct(kinds: dict[str, list[str]], concepts: Sequence[Concept]) -> None:
    """Apply tables/kinds.txt, from its first line to its last."""
    titled = {concept.names[0].lower(): concept for concept in reversed(concepts)}
    titles: dict[str, list[str]] = defaultdict(list)
    for title, concept in titled.items():
        titles[family(concept)].append(title)
    for title, verb, listed in table_rows("kinds"):
        broader = titled[title.lower()].concept_id
        if verb == "matches":
            names = list(filter(re.compile(listed).fullmatch, titles[family(titled[title.lower()])]))
        else:
            names = listed.lower().split("|")
        for key in (titled[name].concept_id for name in names):
            if verb == "lacks":
                kinds[key] = [above for above in kinds[key] if not _leads_to(broader, above, kinds, {key})]
            else:
                kinds[key].append(broader)


def _leads_to(goal: str, key: str, kinds: dict[str, list[str]], seen: set[str]) -> bool:
    seen.add(key)
    return key == goal or any(_leads_to(goal, above, kinds, seen) for above in kinds.get(key, ()) if above not in seen)
