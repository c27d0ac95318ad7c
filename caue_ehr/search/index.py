"""Patients that can be searched."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.corpus import schema
from caue_ehr.corpus.reader import AnnotatedNotes, Corpus, Shard
from caue_ehr.corpus.register import Register
from caue_ehr.criteria.answer_summary import meaning_of
from caue_ehr.criteria.questions import Questions, in_threads
from caue_ehr.criteria.syntax import judged_at
from caue_ehr.embed.bulk import corpus_postings, read_alike
from caue_ehr.embed.saved_model import SavedModel
from caue_ehr.errors import CaueError
from caue_ehr.features.postings import Postings
from caue_ehr.features.ragged import Floats, Ints
from caue_ehr.ingest.memory_notes import notes_table
from caue_ehr.search import nearest
from caue_ehr.search.explain import TermLink, reasons_for, strongest_links, view_reason
from caue_ehr.search.few_words import FewWords, Wishes
from caue_ehr.search.people import Filters, People
from caue_ehr.search.query_parts import PartReader
from caue_ehr.search.relevance import Relevance
from caue_ehr.search.results import Match, Reason, Results, Seed
from caue_ehr.search.terms import Terms
from caue_ehr.search.unknown_words import is_short, known_words, unknown_words_notices
from caue_ehr.search.whole_query import Fulfilment, fulfilment

NOTES_AT_ONCE = 200
READ_OF_MENTIONS = [name for name in schema.MENTIONS.names if name not in ("note_id", "confidence")]


def _read(shard: Shard) -> tuple[Shard, AnnotatedNotes]:
    return shard, AnnotatedNotes(shard.notes(schema.NOTES.names), shard.mentions(READ_OF_MENTIONS)).sorted()


@dataclass(frozen=True)
class Query:
    direction: Floats
    notes: AnnotatedNotes | None
    wishes: Wishes | None = None
    """Of a query of a few words."""
    known: dict[str, bool] = field(default_factory=dict)
    """For each of its words, whether the search can use it."""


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
        met = None

        if seeds is None:
            query = self.query(patient, text, with_notes=explained > 0)
            if patient is not None:
                row = people.row_of(str(patient))
                allowed[row if same_subject else person == person[row]] = False
            cosines = self.vectors @ query.direction
            scores = self.scores(query, cosines)
            if met := self.fulfilment(query, notices):
                scores = scores + met.bonus
            if query.notes:
                notices += unknown_words_notices(query.notes, query.known)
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
        results = Results(matches, int(np.count_nonzero(allowed)), left_out, notices)
        return met.marked(results, found, allowed) if met else results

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
            own = self.notes_of(str(patient)) if with_notes and self.corpus else None
            return Query(direction, own, known=known_words(own, self._known_words, frozenset()) if own else {})
        if self.model is None:
            raise CaueError(
                f"The vectors of {self.name} come without a model to read text. Search by patient or seeds."
            )
        table, _ = notes_table([text or ""])
        if not any(note.strip() for note in table["text"].to_pylist()):
            raise CaueError("The text to search for is empty.")
        notes = self.model.annotate(table)
        direction = self.model.encoder.vectors(self.model.read(notes))[0]
        wishes = self.few_words.wishes(notes) if is_short(notes) and self.few_words else None
        # A word of too few people is in no model, but a search by a few words still finds it.
        looked_up = self.few_words.stems_in_notes(wishes) if wishes and self.few_words else frozenset()
        if np.isnan(direction).any() and not looked_up:
            raise CaueError("The model knows no word or concept in this text. Try words that the notes use.")
        known = known_words(notes, self._known_words, looked_up)
        return Query(nearest.to_unit_length(np.nan_to_num(direction)), notes, wishes, known)

    def fulfilment(self, query: Query, notices: list[str]) -> Fulfilment | None:
        if not (query.wishes and query.notes and self.few_words and self.model and self.model.tagger):
            return None
        if self.corpus is None:
            notices.append("Nobody was checked against the whole query: the notes are not at hand.")
            return None
        text = ". ".join(query.notes.notes["text"].to_pylist())
        ignored = [word for word, is_known in query.known.items() if not is_known]
        parts = PartReader(self.questions.lookup, self.model.tagger).parts(text, query.wishes.denied_stems, ignored)
        try:
            return fulfilment(parts, self.questions, self.corpus_rows, self.few_words.having) if parts else None
        except CaueError as error:  # A corpus of an earlier release has no values.
            notices.append(f"Nobody was checked against the whole query. {error}")
            return None

    def scores(self, query: Query, cosines: Floats) -> Floats:
        return self.few_words.scores(query.wishes, query.direction) if query.wishes and self.few_words else cosines

    def notes_of(self, patient_id: str) -> AnnotatedNotes:
        """Tagged as the model tags them."""
        return next(self._in_blocks([patient_id]))

    def _in_blocks(self, patient_ids: Sequence[str]) -> Iterator[AnnotatedNotes]:
        """These patients' notes. Each shard is read once, by threads that work ahead."""
        assert self.corpus is not None
        block, left = list[AnnotatedNotes](), len(patient_ids)
        for shard, read in in_threads(_read, self.corpus.shards_of(patient_ids)):
            block, left = [*block, read], left - len(shard.patient_ids or patient_ids)
            if left <= 0 or sum(len(own.notes) for own in block) >= NOTES_AT_ONCE:
                notes = pa.concat_tables(own.notes for own in block)
                if self.model is not None and not self._is_read_alike:
                    yield self.model.annotate(notes.select(schema.RAW_NOTES.names))
                else:
                    yield AnnotatedNotes(notes, pa.concat_tables(own.mentions for own in block))
                block = []

    @cached_property
    def _is_read_alike(self) -> bool:
        assert self.model is not None and self.corpus is not None
        return read_alike(self.model, self.corpus)

    def links(self, query: Query, matches: Terms, own: Terms | None, count: int) -> list[TermLink]:
        asked = query.wishes.kinds if query.wishes else ()
        return strongest_links(matches, query.direction, own, count, self.questions.lookup, asked)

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
        reasons: dict[str, list[Reason]] = {patient: [] for patient in patient_ids}
        if not count or not rows:
            return list(reasons.values())
        asked = self.terms(query.notes) if query.notes else None
        for matches in map(self.terms, self._in_blocks(patient_ids)):
            links = self.links(query, matches, asked, count)
            for link, reason in zip(links, reasons_for(links, matches, asked), strict=True):
                reasons[matches.patient_ids[matches.patient[link.term]]].append(reason)
        views = (self.view_share(self.vectors[row], query.direction) for row in rows)
        return [
            own if view is None else [*own, view_reason(view)]
            for own, view in zip(reasons.values(), views, strict=True)
        ]

    @cached_property
    def few_words(self) -> FewWords | None:
        assert self.model is not None
        postings = self._postings
        if postings is None and self.corpus is not None:
            patient_ids = list(self.people.rows)[: self.people.searchable]
            postings = Postings.of(corpus_postings(self.model, self.corpus, patient_ids), len(patient_ids))
        return FewWords(self.model, postings, self.vectors) if postings else None

    def _by_person(self, rows: Ints, notices: list[str]) -> list[Ints]:
        usable = rows[rows < self.people.searchable]
        if not len(usable):
            raise CaueError("No seed has a vector." if len(rows) else "The list of seeds is empty.")
        if len(usable) < len(rows):
            notices.append(f"Seeds without a vector, and so not used: {len(rows) - len(usable):,}.")
        return [usable[self.people.person[usable] == person] for person in np.unique(self.people.person[usable])]
