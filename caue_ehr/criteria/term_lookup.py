"""From the words of a criterion or a search to concepts, and to their kinds."""

import re
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from rapidfuzz import fuzz, process

from caue_ehr.concepts.roles import Role, role_of, roles_of
from caue_ehr.concepts.tagger import TAGGER_FOLDER, Tagger
from caue_ehr.concepts.tagging.refine import ENDINGS
from caue_ehr.concepts.vocabularies.merging import ceded_title, merge_keys
from caue_ehr.concepts.vocabularies.vocabulary import Concept, Vocabulary
from caue_ehr.concepts.wordlists import table_rows
from caue_ehr.corpus.reader import Corpus
from caue_ehr.criteria.criterion import MisreadError, Topic
from caue_ehr.criteria.hierarchy import KindTree
from caue_ehr.criteria.syntax import Words
from caue_ehr.text.pieces import Flags, Ints

NEAR_NAMES = 5
NAMES_KEPT = 4096
LEAST_LIKENESS = 70
NARROWING = [
    "left",
    "right",
    "main",
    "bilateral",
    "unilateral",
    "acute",
    "subacute",
    "chronic",
    "severe",
    "mild",
    "moderate",
    "recurrent",
    "congenital",
    "familial",
    "juvenile",
    "metastatic",
    "systolic",
    "diastolic",
    "paroxysmal",
    "persistent",
    "permanent",
    "unstable",
    "partial",
    "total",
    "radical",
]
"""Terminologies list "left main disease" among the names of all coronary disease. These words must not get lost."""
_OF_CANCER = "cancer|carcinoma|malignan"


class UnknownNameError(MisreadError):
    def __init__(self, name: Words, near: list[str]) -> None:
        titles = ", ".join(f'"{title}"' for title in near)
        advice = f"Near names: {titles}. " * bool(near) + f'For the words themselves, write "{name.text}"[text].'
        super().__init__(name.place, f"no concept has this name or id. {advice}")
        self.name, self.nearest = name.text, f'"{near[0]}"' if near else None


class TermLookup:
    def __init__(self, vocabulary: Vocabulary, tagger: Tagger | None, present: Sequence[str]) -> None:
        """`present` has the ids of the concepts that the patients have."""
        self.vocabulary, self.tagger, self.hierarchy = vocabulary, tagger, KindTree(vocabulary, present)
        self._rows, self._advises = lru_cache(NAMES_KEPT)(self._rows_of), True

    def without_advice(self) -> "TermLookup":
        """For whoever tries many names and shows no refusal. Finding near names is slow."""
        quiet = copy(self)
        quiet._advises = False
        return quiet

    @classmethod
    def of(cls, corpus: Corpus) -> "TermLookup":
        tagger = Tagger.load(corpus.folder / TAGGER_FOLDER) if corpus.manifest.concept_source == "tagger" else None
        vocabulary = tagger.vocabulary if tagger else _vocabulary_of(corpus.concepts)
        return cls(vocabulary, tagger, corpus.concepts["concept_id"].to_pylist())

    def topic(self, name: Words) -> Topic:
        rows = self._rows(name.text)
        if len(rows) > 1:
            meanings = ", ".join(f'"{title}" ({key})' for key, title in self._described(rows))
            raise MisreadError(name.place, f"this can mean {meanings}. Write one of these names or ids.")
        if not len(rows):
            raise UnknownNameError(name, self._near_names(name.text) if self._advises else [])
        topic = self._topic_of(int(rows[0]))
        if title := {row[0]: row[1] for row in table_rows("unspecified")}.get(name.text.upper().rpartition(":")[2]):
            bare = self.hierarchy.rows(self.vocabulary.column("concept_id").take(self._rows(title)))
            return replace(topic, concepts=topic.concepts | frozenset(bare[bare >= 0].tolist()))
        return self._narrowed(topic, name.text.lower())

    def measured(self, name: Words) -> list[Topic]:
        """By the names of measures first, as notes are read. A blood pressure is two."""
        rows = self.measures_called(name.text)
        return list(map(self._topic_of, rows)) if rows else [self.topic(name)]

    def measures_called(self, text: str) -> list[int]:
        return self.tagger.measures.called(text.lower()) if self.tagger and text else []

    def without_kinds(self, topic: Topic) -> Topic:
        """A kind of a measure that is a measure itself, such as LDL cholesterol, has values of its own."""
        others = set(self.tagger.measures.by_id) - {topic.concept_id} if self.tagger else set()
        return replace(topic, concepts=topic.concepts - frozenset(self.hierarchy.rows(list(others)).tolist()))

    def knows(self, text: str) -> bool:
        return bool(len(self._rows(text)))

    def roles_of(self, text: str) -> int:
        """Of all that the name can mean."""
        return int(np.bitwise_or.reduce(roles_of(self.vocabulary.column("types").take(self._rows(text))), initial=0))

    def among_names(self, texts: Sequence[str]) -> list[bool]:
        return [bool(len(self.vocabulary.rows_called(text))) for text in texts]

    def narrows(self, words: str) -> bool:
        return not set(NARROWING).isdisjoint(words.lower().split())

    def near(self, topic: Topic) -> list[Topic]:
        """The concepts just above it that the corpus has, the narrowest first."""
        rows = self.vocabulary.with_broader(self.vocabulary.rows([topic.concept_id or ""]))
        above = [own for own in map(self._topic_of, rows.tolist()) if own.concepts > topic.concepts]
        return sorted(above, key=lambda own: len(own.concepts))[:NEAR_NAMES]

    def name_for(self, topic: Topic) -> str:
        """As criteria take it."""
        is_usable = topic.name.lower() not in self._shared_titles and not re.search('["“”]', topic.name)
        return f'"{topic.name}"' if is_usable else str(topic.concept_id)

    def _rows_of(self, text: str) -> Ints:
        rows = self.vocabulary.rows_called(text)
        if not len(rows) and re.fullmatch(r"\S*\d\S*", text):
            rows = self._by_code(text)
        return rows if len(rows) or not text else self._as_tagged(text)

    def _topic_of(self, row: int) -> Topic:
        [(key, title)] = self._described(np.array([row]))
        measure = self.tagger.measures.by_id.get(key) if self.tagger else None
        roles = int(role_of(self.vocabulary.column("types")[row].as_py()) or Role.PROBLEM)
        return Topic(key, title, frozenset(np.flatnonzero(self.kinds_of(key)).tolist()), roles=roles, measure=measure)

    def _narrowed(self, topic: Topic, asked: str) -> Topic:
        """Where the words say more than the concept's title, only what says so too counts."""
        title = topic.name.lower()
        words = [word for word in NARROWING if re.search(rf"\b{word}\b", asked) and word not in title]
        wording, sure = r"\W+(?:\w+\W+)*".join(sorted(words, key=asked.index)), np.zeros(len(self.hierarchy), bool)
        if (
            any(re.search(f"(?:{ending})$", asked) for ending, own in ENDINGS.items() if own == topic.name)
            and " " not in asked
        ):
            words, wording = [asked], re.escape(re.sub("(?:y|ies)$", "", asked))
        elif not words and re.search(_OF_CANCER, asked) and not re.search(_OF_CANCER, title):
            cancer = self.vocabulary.column("concept_id").take(self.vocabulary.rows_by_name(["Cancer"]).clip(0))
            words, wording, sure = (
                ["cancer"],
                rf"{_OF_CANCER}|\bca\b",
                self.hierarchy.at_or_below(self.hierarchy.rows(cancer)),
            )
        if not words or not topic.roles & (Role.PROBLEM | Role.PROCEDURE):
            return topic
        said = [row for row in topic.concepts if re.search(wording, self.hierarchy.names[row], re.IGNORECASE)]
        concepts = topic.concepts & frozenset(np.flatnonzero(sure | self.hierarchy.at_or_below(said)).tolist())
        worded = topic.concepts - concepts
        return (
            replace(
                topic, concepts=concepts, worded=worded, wording=wording, said=" ".join(sorted(words, key=asked.find))
            )
            if worded
            else topic
        )

    def kinds_of(self, concept_id: str) -> Flags:
        """For each row of the hierarchy, whether it is this concept or lies below it.

        In a note, "heart failure" is ICD's code for an unspecified one. Whoever asks for it means the category too.
        """
        rows = self.vocabulary.rows([concept_id])
        above = self.vocabulary.with_ancestors(rows)
        titles = [ceded_title(title) or "" for _, title in self._described(above)]
        own = set(merge_keys(self.vocabulary.column("names")[rows[0]].as_py()))
        namesakes = [bool(title) and key in own for title, key in zip(titles, merge_keys(titles), strict=True)]
        meant = self.vocabulary.column("concept_id").take(np.union1d(rows, above[namesakes]))
        return self.hierarchy.at_or_below(self.hierarchy.rows(meant))

    def names_below(self, concept_id: str, most: int) -> pa.Array:
        """Its names, and those of all that is filed under it unless that is more than so many concepts."""
        own = self.vocabulary.rows([concept_id])
        below = self.vocabulary.with_descendants(own)
        return self.vocabulary.column("names").take(below if len(below) <= most else own).flatten()

    def suggestions(self, start: str, patients_C: NDArray[np.integer], count: int) -> list[tuple[str, str, int]]:
        """Concepts of the corpus with a word that starts so: a name that leads to it, its title, and its patients."""
        concepts, names = self._present_names
        pattern = r"(?:^|[^\pL\pN])" + "".join(rf"\x{{{ord(letter):x}}}" for letter in start.lower())
        found = np.flatnonzero(pc.match_substring_regex(names, pattern))
        begins = np.asarray(pc.starts_with(names.take(found), start.lower()))
        ranked = concepts[found][np.argsort(-patients_C[concepts[found]] * (1 + 2 * begins), kind="stable")]
        rows = [row for row in dict.fromkeys(ranked.tolist()) if patients_C[row]][:count]
        return [(self._name_for(row), self.hierarchy.names[row], int(patients_C[row])) for row in rows]

    @cached_property
    def _present_names(self) -> tuple[Ints, pa.Array]:
        names = self.vocabulary.column("names").take(self.vocabulary.rows(self.hierarchy.ids))
        concepts, flat = pc.list_parent_indices(names).to_numpy(), names.flatten()
        is_offered = ~np.array([bool(ceded_title(name)) for name in self.hierarchy.names], bool)[concepts]
        return concepts[is_offered], pc.utf8_lower(flat.filter(is_offered))

    @cached_property
    def _shared_titles(self) -> set[str]:
        counts = pc.value_counts(pc.utf8_lower(self.vocabulary.preferred_names))
        return set(counts.field("values").filter(pc.greater(counts.field("counts"), 1)).to_pylist())

    def _name_for(self, row: int) -> str:
        title = self.hierarchy.names[row]
        is_usable = title.lower() not in self._shared_titles and not re.search('["“”]', title)
        return title if is_usable else str(self.hierarchy.ids[row])

    def _by_code(self, text: str) -> Ints:
        """The concepts whose id is this after its prefix, as "I48" is of ICD10CM:I48."""
        columns = (
            (np.arange(len(self.vocabulary)), self.vocabulary.column("concept_id")),
            self.vocabulary.flat("other_ids"),
        )
        return np.union1d(*(rows[np.asarray(pc.ends_with(ids, f":{text}", ignore_case=True))] for rows, ids in columns))

    def _as_tagged(self, text: str) -> Ints:
        """The concept that a note would get for these words, so that plurals and word order do not matter."""
        mentions = self.tagger.tag(text) if self.tagger and not self.tagger.guesses(text) else []
        return self.vocabulary.rows([own.concept_id for own in mentions if own.text == text][:1])

    def _near_names(self, text: str) -> list[str]:
        """Those that the corpus has come first."""
        concepts, names = self.vocabulary.flat("names")
        near = process.extract(
            text.lower(), pc.utf8_lower(names).to_pylist(), scorer=fuzz.ratio, limit=50, score_cutoff=LEAST_LIKENESS
        )
        rows = concepts[np.array([place for _, _, place in near], int)]
        absent = self.hierarchy.rows(self.vocabulary.column("concept_id").take(rows)) < 0
        titles = [title for _, title in self._described(rows[np.argsort(absent, kind="stable")])]
        titles += [mention.name for mention in self.tagger.tag(text)] if self.tagger else []
        return list(dict.fromkeys(titles))[:NEAR_NAMES]

    def _described(self, rows: Ints) -> list[tuple[str, str]]:
        columns = (self.vocabulary.column("concept_id"), self.vocabulary.preferred_names)
        return list(zip(*(column.take(rows).to_pylist() for column in columns), strict=True))


def _vocabulary_of(concepts: pa.Table) -> Vocabulary:
    """MetaMap's output has one name for each concept that it found."""
    return Vocabulary.of((Concept(row["concept_id"], [row["name"]], row["types"]) for row in concepts.to_pylist()), {})
