"""A site's own corrections to the tagger: names to add or drop, senses of short forms, cues and measures."""

import difflib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from caue_ehr.concepts.facts.measures import Measure, Plausible, is_ucum
from caue_ehr.concepts.mention import FLAGS
from caue_ehr.concepts.roles import Role
from caue_ehr.concepts.status.cues import STATUSES, Cue, Effect
from caue_ehr.concepts.tagging.dictionary import can_be_found
from caue_ehr.concepts.tagging.sense_rules import SenseRule
from caue_ehr.concepts.vocabularies.merging import FAMILIES
from caue_ehr.concepts.vocabularies.vocabulary import Concept, Vocabulary
from caue_ehr.errors import CaueError
from caue_ehr.ingest.table_reader import read_table
from caue_ehr.ingest.text_files import utf8_or
from caue_ehr.ingest.values import LINE
from caue_ehr.text.sections import SECTIONS

MAX_ROWS = 10_000
MAX_CHARACTERS = 200
ACTIONS = ("add", "drop", "sense", "cue", "measure")
COLUMNS = ("action", "text", "meaning", "where", "unit", "least", "most")
CUE_MEANINGS = (*FLAGS, "present", "end", "ignore")
DIRECTIONS = ("before", "after")
NEW = "new "


@dataclass(frozen=True)
class Correction:
    action: str
    text: str
    meaning: str
    """For `add` and `sense`, a concept's id. For `cue`, one of CUE_MEANINGS."""
    where: str
    """For `add` and `sense`, a section or nothing. For `cue`, whether it stands before or after its mentions."""
    unit: str = ""
    least: str = ""
    most: str = ""
    """For `measure`, its unit in UCUM and the numbers that are plausible in it."""


class _RowError(Exception):
    pass


def read_corrections(path: Path, vocabulary: Vocabulary, encoding: str) -> tuple[Vocabulary, list[Correction]]:
    """The table's rows, checked, and the vocabulary with the names and concepts that they add."""
    table = read_table(path, ["action", "text"], list(COLUMNS[2:]), encoding=utf8_or(encoding, path))
    if len(table) > MAX_ROWS:
        raise CaueError(f"{path}: has over {MAX_ROWS:,} rows, the limit. A list of that size is a vocabulary.")
    concepts = _Concepts(vocabulary)
    lines: dict[tuple[bool, str, str], tuple[int, Correction]] = {}
    for row in table.to_pylist():
        try:
            cells = (" ".join((row.get(name) or "").split()) for name in COLUMNS)
            new = _checked(Correction(*cells), concepts)
            line, old = lines.setdefault((new.action == "cue", new.text.lower(), new.where), (row[LINE], new))
            if old.meaning != new.meaning:
                raise _RowError(f"line {line} gives the same text another meaning. Keep one")
        except _RowError as error:
            raise CaueError(f"{path}: line {row[LINE]}: {error}.") from None
    # A rule for one section goes before one for all.
    return concepts.extended(), sorted((own for _, own in lines.values()), key=lambda own: not own.where)


def _checked(row: Correction, concepts: "_Concepts") -> Correction:
    action, where = row.action.lower(), row.where.lower().replace(" ", "_")
    _require_one_of("action", action, ACTIONS)
    if not row.text or max(len(row.text), len(row.meaning)) > MAX_CHARACTERS:
        raise _RowError(f"the text must have 1 to {MAX_CHARACTERS} characters, and the meaning no more")
    if action == "cue":
        _require_one_of("meaning of a cue", row.meaning.lower(), CUE_MEANINGS)
        _require_one_of('"where" of a cue', where or "before", DIRECTIONS)
        return Correction(action, row.text, row.meaning.lower(), where or "before")
    if action != "measure" and (row.unit or row.least or row.most):
        raise _RowError('only a "measure" takes a unit, a least and a most')
    if action == "measure":
        _check_measure(row)
    if where:
        _require_one_of('"where" of a name', where, SECTIONS)
    if action == "drop":
        if row.meaning:
            raise _RowError('"drop" takes no meaning. To give the text another one, use "sense"')
        return Correction(action, row.text, "", where)
    if not can_be_found(row.text):
        raise _RowError('the tagger finds names of 2 characters to 12 words, with a letter and without "history of"')
    return replace(row, action=action, meaning=concepts.add_name(row.text, row.meaning), where=where)


def _check_measure(row: Correction) -> None:
    if row.where:
        raise _RowError('a "measure" holds in every section, and takes no "where"')
    if not is_ucum(row.unit):
        raise _RowError('the unit must be in UCUM, such as "mg/dL" or "mm[Hg]". For a score write "{score}"')
    try:
        is_range = float(row.least) < float(row.most)
    except ValueError:
        is_range = False
    if not is_range:
        raise _RowError('"least" and "most" must be the smallest and the largest number that a patient can show')


def _require_one_of(what: str, value: str, allowed: Sequence[str]) -> None:
    if value not in allowed:
        raise _RowError(f"the {what} must be one of {', '.join(allowed)}")


class _Concepts:
    """A vocabulary while names are added to it."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._new: dict[str, Concept] = {}
        self._names: dict[str, list[str]] = defaultdict(list)

    def add_name(self, name: str, meaning: str) -> str:
        """Returns the id of the concept that `meaning` gives by its id or name, or as "new drug"."""
        kind = meaning.lower().removeprefix(NEW)
        if meaning.lower().startswith(NEW) and kind in FAMILIES:
            concept_id = f"SITE:{name.lower().replace(' ', '_')}"
            self._new.setdefault(concept_id, Concept(concept_id, [name], [kind]))
        else:
            own = (key for key, new in self._new.items() if meaning.lower() in (key.lower(), new.names[0].lower()))
            concept_id = next(own, None) or self._known(meaning)
        self._names[concept_id].append(name)
        return concept_id

    def _known(self, meaning: str) -> str:
        if not meaning:
            raise _RowError('needs a meaning: a concept\'s name or id, or "new" and a type, such as "new drug"')
        ids = self._vocabulary.column("concept_id").take(self._vocabulary.rows_called(meaning)).to_pylist()
        if len(ids) > 1:
            raise _RowError(f"the meaning fits several concepts. Give one of their ids: {', '.join(ids[:8])}")
        if not ids:
            near = difflib.get_close_matches(meaning.capitalize(), self._vocabulary.preferred_names.to_pylist(), 3, 0.8)
            hint = f"Near names: {'; '.join(near)}. " if near else ""
            raise _RowError(f'the meaning is no concept\'s name or id. {hint}For a new one, write e.g. "new disease"')
        return str(ids[0])

    def extended(self) -> Vocabulary:
        if not self._names:
            return self._vocabulary
        concepts = (
            replace(own, names=own.names + self._names.get(own.concept_id, []))
            for own in (*self._vocabulary, *self._new.values())
        )
        return Vocabulary.of(concepts, self._vocabulary.versions)


def sense_rules_of(corrections: Sequence[Correction]) -> list[SenseRule]:
    return [
        SenseRule(own.text, own.meaning or None, (("section", own.where) if own.where else ("always", ""),))
        for own in corrections
        if own.action != "cue"
    ]


def site_measures(corrections: Sequence[Correction], vocabulary: Vocabulary) -> list[Measure]:
    rows = [own for own in corrections if own.action == "measure"]
    concepts = vocabulary.rows([own.meaning for own in rows]).tolist()
    return [
        Measure(
            vocabulary.preferred_names[concept].as_py(),
            (Plausible((own.unit,), float(own.least), float(own.most)),),
            (own.text.lower(),),
            traits={"scale": ""} if own.unit == "{score}" else {},
            concept_id=own.meaning,
        )
        for own, concept in zip(rows, concepts, strict=True)
        if concept >= 0
    ]


def cues_of(corrections: Sequence[Correction]) -> tuple[Cue, ...]:
    def effect(own: Correction) -> Effect:
        return Effect(
            sets=(own.meaning,) if own.meaning in STATUSES else (),
            ends=FLAGS if own.meaning in ("present", "end") else (),
            direction="backward" if own.where == "after" else "forward",
            roles=Role.PROBLEM | Role.ORGANISM | Role.DRUG | Role.PROCEDURE | Role.TEST,
        )

    return tuple(Cue(own.text, effect(own)) for own in corrections if own.action == "cue")
