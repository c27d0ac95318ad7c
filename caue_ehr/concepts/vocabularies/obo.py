"""Ontologies in the OBO flat file format, such as HPO, Mondo and the Disease Ontology."""

import re
from collections.abc import Collection, Iterable

from caue_ehr.concepts.vocabularies.vocabulary import Concept

_SYNONYM = re.compile(r'"((?:[^"\\]|\\.)*+)"\s*(EXACT|BROAD|NARROW|RELATED)?')
_TRAILER = re.compile(r"(?<=\s)(?:!|\{\w+=).*")
_READ = re.compile(r"\s*(?:\[|id|name|synonym|is_a|alt_id|xref\s*:\s*UMLS|is_obsolete)")
_ESCAPE = re.compile(r"\\(.)")


def parse_obo(lines: Iterable[str], scopes: Collection[str] = ("EXACT",)) -> list[Concept]:
    """The live terms, with their synonyms of these scopes. A term's type is its namespace."""
    concepts: list[Concept] = []
    term = None
    for line in filter(_READ.match, lines):
        tag, _, value = line.partition(":")
        tag, value = tag.strip(), value.strip()
        if tag.startswith("["):
            term = Concept("", [""]) if tag == "[Term]" else None
            concepts += [term] if term else []
        elif term is None or not value:
            continue
        elif tag == "id":
            term.concept_id = value.split()[0]
        elif tag == "name":
            term.names[0] = _ESCAPE.sub(r"\1", _TRAILER.sub("", value)).strip()
        elif tag == "synonym" and (found := _SYNONYM.match(value)) and (found[2] or "RELATED") in scopes:
            term.names.append(_ESCAPE.sub(r"\1", found[1]))
        elif tag == "is_a":
            term.parents.append(value.split()[0])
        elif tag == "alt_id" or (tag == "xref" and value.startswith("UMLS")):
            term.other_ids.append(value.split()[0])
        elif tag == "namespace":
            term.types.append(value)
        elif tag == "is_obsolete" and value.startswith("true"):
            concepts.pop()
            term = None
    return [concept for concept in concepts if concept.concept_id and concept.names[0]]
