"""Patients that can be searched."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from caue_ehr.corpus import schema
from caue_ehr.corpus.reader import AnnotatedNotes, Corpus
from caue_ehr.corpus.register import Register
from caue_ehr.criteria.answer_summary import meaning_of
from caue_ehr.criteria.questions import Questions
from caue_ehr.criteria.syntax import judged_at
from caue_ehr.embed.bulk import corpus_postings, read_alike
from caue_ehr.embed.saved_model import SavedModel
from caue_ehr.errors import CaueError
from caue_ehr.features.postings import Postings
from caue_ehr.features.ragged import Floats, Ints
from caue_ehr.ingest.memory_notes import notes_table
from caue_ehr.search import nearest
from caue_ehr.search.explain import TermLink, reason_for, strongest_links, view_reason
from caue_ehr.search.few_words import FewWords, Wishes
from caue_ehr.search.people import Filters, People
from caue_ehr.search.relevance import Relevance
from caue_ehr.search.results import Match, Reason, Results, Seed
from caue_ehr.search.terms import Terms
from caue_ehr.search.unknown_words import is_short, unknown_words_notices

PATIENTS_READ_AT_ONCE = 200


@dataclass(frozen=True)
class Query:
    direction: Floats
    notes: AnnotatedNotes | None
    wishes: Wishes | None = None
    """Of a query of a few words."""

    def links(self, match: Terms, own: Terms | None, count: int) -> list[TermLink]:
        return strongest_links(match, self.direction, own, count, self.wishes.kinds if self.wishes else ())


class Index:
    """From `caue_ehr.load_index`. Its one public method is `similar`."""

    def __init__(
        self,
        name: str,
        people: People,
        vectors: Floats,
        model: SavedModel | None,
        corpus: Corpus | None,
        postings: Postings | None = None,
        registers: Sequence[Register] = (),
    ) -> None:
        """Without postings, the first search by a few words makes them from the corpus.

        The registers are those of the model's corpus and of the one that is searched.
        """
        self._postings, self.registers = postings, registers
        self.name, self.people, self.model, self.corpus = name, people, model, corpus
        self.vectors = nearest.to_unit_length(vectors)

    def similar(
        self,
        *,
        patient: str | None = None,
        text: str | Sequence[str] | None = None,
        seeds: Iterable[str] | None = None,
        k: int = 10,
        exclude: Iterable[str] = (),
        min_age: float | None = None,
        max_age: float | None = None,
        sex: str | None = None,
        last_note_from: date | None = None,
        last_note_until: date | None = None,
        same_subject: bool = False,
        reasons: int = 3,
        rejected: Iterable[str] = (),
        where: str | None = None,
        at: str | date | None = None,
    ) -> Results:
        """The k patients nearest to one of three things.

        `patient` is an id; that person's other admissions are left out unless `same_subject` is set. `text` is a few
        words, a note, or one patient's notes from the earliest to the latest. `seeds` are the ids of known cases;
        the result then has one row for each person. `exclude` leaves out the people that these patient ids belong to.
        With `rejected` patients beside the seeds, the ranking learns from both. `where` keeps only the patients who
        meet these criteria, judged `at` "last", "first" or a day.

        Results are in the order of `score`. That is the cosine, except for a few words, where it also counts the
        concepts and words that a patient has.
        """
        if sum(value is not None for value in (patient, text, seeds)) != 1:
            raise CaueError("Give one of patient, text and seeds.")
        if k < 1 or reasons < 0:
            raise CaueError("k must be at least 1, and reasons at least 0.")
        if same_subject and patient is None:
            raise CaueError("Only a search by patient has a same subject to keep.")
        people, person = self.people, self.people.person[: self.people.searchable]
        allowed = people.passing(Filters(min_age, max_age, sex, last_note_from, last_note_until))
        if len(excluded := people.rows_of(exclude, "exclude")):
            allowed &= ~people.same_people(excluded)
        notices = [self.unexplained] if reasons and self.unexplained else []
        explained = 0 if notices else reasons
        if (where := judged_at(where, at)) is not None:
            answer = self.questions.answer(where)
            allowed &= answer.met[self.corpus_rows]
            notices += [*(f"{term.written}: {meaning_of(term)}" for term in answer.terms), *answer.notices]
        unwanted = people.rows_of(rejected, "rejected")
        if len(unwanted) and seeds is None:
            raise CaueError("Rejected patients need seeds beside them.")
        left_out: list[Seed] = []

        if seeds is None:
            query = self.query(patient, text, with_notes=explained > 0)
            if patient is not None:
                row = people.row_of(str(patient))
                allowed[row if same_subject else person == person[row]] = False
            cosines = self.vectors @ query.direction
            scores = self.scores(query, cosines)
            if query.notes:
                notices += unknown_words_notices(query.notes, self._known_words, self._stems_in_notes(query.wishes))
            if patient is None and query.notes and is_short(query.notes) and not query.wishes:
                notices.append("Ranked by cosine alone, so a denial keeps nobody out. Name the notes with --corpus.")
        else:
            rows = np.unique(people.rows_of(seeds, "seeds"))
            allowed &= ~people.same_people(np.append(rows, unwanted))
            groups = self._by_person(rows, notices) if len(rows) or not len(unwanted) else []
            if len(unwanted):
                accepted, unwanted = (own[own < people.searchable] for own in (rows, unwanted))
                query = Query(self.relevance.direction(accepted, unwanted), None)
            else:
                query = Query(nearest.to_unit_length(nearest.seed_directions(self.vectors, groups).sum(axis=0)), None)
            if len(groups) > 1 and not len(unwanted):
                ranks = nearest.left_out_ranks(self.vectors, groups, allowed, person)
                subjects = (people.describe(group[0])["subject_id"] for group in groups)
                left_out = [Seed(subject, rank, rank <= k) for subject, rank in zip(subjects, ranks, strict=True)]
            scores = cosines = self.vectors @ query.direction
            allowed = nearest.best_of_each_person(scores, allowed, person)

        found = nearest.best(scores, allowed, k).tolist()
        facts = [people.describe(row) for row in found]
        why = self._reasons(found, [fact["patient_id"] for fact in facts], query, explained)
        matches = [
            Match(rank, similarity=float(cosines[row]), reasons=own, score=float(scores[row]), **fact)
            for rank, (row, fact, own) in enumerate(zip(found, facts, why, strict=True), 1)
        ]
        return Results(matches, int(np.count_nonzero(allowed)), left_out, notices)

    @cached_property
    def questions(self) -> Questions:
        if self.corpus is None:
            raise CaueError("Criteria need the notes, which are not at hand. Name their corpus with --corpus.")
        return Questions(self.corpus)

    @cached_property
    def corpus_rows(self) -> Ints:
        """For each vector, its patient's row in the corpus."""
        ids = self.people.table["patient_id"][: self.people.searchable]
        return np.asarray(pc.index_in(ids, self.questions.scan.patient_ids))

    @cached_property
    def relevance(self) -> Relevance:
        return Relevance(self.vectors)

    @cached_property
    def unexplained(self) -> str | None:
        """Why results come without reasons, if they do."""
        if self.model is None:
            return f"No reasons: the vectors of {self.name} come without a model to ask."
        if self.model.additive_encoder is None:
            return "No reasons: this model's recipe fits a patient's vector as a whole. The default recipe has them."
        if self.corpus is None:
            return "No reasons: the notes are not at hand. Name their corpus with --corpus."
        return None

    def query(self, patient: str | None, text: str | Sequence[str] | None, with_notes: bool = True) -> Query:
        if patient is not None:
            direction = self.vectors[self.people.row_of(str(patient))]
            return Query(direction, next(self.notes_of([str(patient)])) if with_notes and self.corpus else None)
        if self.model is None:
            raise CaueError(
                f"The vectors of {self.name} come without a model to read text. Search by patient or seeds."
            )
        table, _ = notes_table([text or ""])
        if not any(note.strip() for note in table["text"].to_pylist()):
            raise CaueError("The text to search for is empty.")
        notes = self.model.annotate(table)
        direction = self.model.encoder.vectors(self.model.read(notes))[0]
        wishes = self._few_words.wishes(notes) if is_short(notes) and self._few_words else None
        if np.isnan(direction).any() and not self._stems_in_notes(wishes):
            raise CaueError("The model knows no word or concept in this text. Try words that the notes use.")
        return Query(nearest.to_unit_length(np.nan_to_num(direction)), notes, wishes)

    def _stems_in_notes(self, wishes: Wishes | None) -> frozenset[str]:
        """A word of too few people is in no model, but a search by a few words still finds it."""
        return self._few_words.stems_in_notes(wishes) if wishes and self._few_words else frozenset()

    def scores(self, query: Query, cosines: Floats) -> Floats:
        return cosines + self._few_words.bonus(query.wishes) if query.wishes and self._few_words else cosines

    def notes_of(self, patient_ids: Sequence[str]) -> Iterator[AnnotatedNotes]:
        """Each patient's notes, tagged as the model tags them."""
        assert self.corpus is not None
        for start in range(0, len(patient_ids), PATIENTS_READ_AT_ONCE):
            block = patient_ids[start : start + PATIENTS_READ_AT_ONCE]
            read = self.corpus.notes_of(block)
            if self.model is not None and not read_alike(self.model, self.corpus):
                read = self.model.annotate(read.notes.select(schema.RAW_NOTES.names))
            if self.model is not None and (encoder := self.model.additive_encoder):
                encoder.read_ahead(pc.unique(read.mentions["concept_id"]).to_pylist())
            for patient in block:
                own = pc.field("patient_id") == patient
                yield AnnotatedNotes(read.notes.filter(own), read.mentions.filter(own))

    def label_title(self, label: str) -> str:
        name = self.corpus and self.corpus.manifest.label_names.get(label)
        return f"{name} (code {label})" if name else label

    def terms(self, notes: AnnotatedNotes) -> Terms:
        assert self.model is not None
        return Terms(self.model, notes, self._concept_names)

    @cached_property
    def _concept_names(self) -> dict[str, str]:
        assert self.model is not None
        return dict(zip(self.model.lexicon.concepts, self.model.lexicon.concept_names, strict=True))

    @cached_property
    def _known_words(self) -> frozenset[str]:
        return frozenset(self.model.lexicon.words if self.model else ())

    def view_share(self, one: Floats, other: Floats) -> float | None:
        """What the sentence model's view adds to the cosine of two vectors, if the model has one."""
        assert self.model is not None
        own = self.model.config.dimensions
        return float(one[own:] @ other[own:]) if len(one) > own else None

    def _reasons(self, rows: list[int], patient_ids: list[str], query: Query, count: int) -> list[list[Reason]]:
        if not count:
            return [[] for _ in patient_ids]
        asked, reasons = self.terms(query.notes) if query.notes else None, []
        for row, match in zip(rows, map(self.terms, self.notes_of(patient_ids)), strict=True):
            own = [reason_for(link, match, asked) for link in query.links(match, asked, count)]
            view = self.view_share(self.vectors[row], query.direction)
            reasons.append(own if view is None else [*own, view_reason(view)])
        return reasons

    @cached_property
    def _few_words(self) -> FewWords | None:
        assert self.model is not None
        postings = self._postings
        if postings is None and self.corpus is not None:
            patient_ids = list(self.people.rows)[: self.people.searchable]
            postings = Postings.of(corpus_postings(self.model, self.corpus, patient_ids), len(patient_ids))
        return FewWords(self.model, postings) if postings else None

    def _by_person(self, rows: Ints, notices: list[str]) -> list[Ints]:
        usable = rows[rows < self.people.searchable]
        if not len(usable):
            raise CaueError("No seed has a vector." if len(rows) else "The list of seeds is empty.")
        if len(usable) < len(rows):
            notices.append(f"Seeds without a vector, and so not used: {len(rows) - len(usable):,}.")
        return [usable[self.people.person[usable] == person] for person in np.unique(self.people.person[usable])]
