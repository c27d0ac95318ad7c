"""Reasons come from the model, and point at the right text."""

import numpy as np
import pytest

from benchmarks import faithfulness
from caue_ehr.concepts.mention import flags_of
from caue_ehr.embed.saved_model import SavedModel
from caue_ehr.search.terms import Terms


def reasons_of(index, patient, **query):
    [match] = index.similar(exclude=index.people.rows.keys() - {patient}, reasons=99, **query).matches
    return {reason.name.lower(): reason for reason in match.reasons}


def test_the_terms_of_every_patient_add_up_to_the_stored_vector(index):
    ids = list(index.people.rows)[: index.people.searchable]
    sums = [index.terms(notes).vectors.sum(axis=0) for notes in index.notes_of(ids)]
    np.testing.assert_allclose(sums, index.vectors, atol=1e-5)


def test_a_note_of_one_concept_owes_it_all_of_its_similarity(later):
    [match] = later.similar(text="heart failure and digoxin", k=1).matches
    [reason] = match.reasons
    assert reason.concept_id == reason.query.concept_id is not None
    assert reason.contribution == pytest.approx(match.similarity, abs=1e-5)


def test_a_term_that_the_query_lacks_counts_through_the_one_that_the_model_relates_to_it(index):
    reason = reasons_of(index, "denies", text="inhaler and dialysis")["asthma"]
    assert reason.query.name.lower().startswith("inhaler")


def test_concepts_and_words_come_with_their_sentence_and_negation(index, notes):
    reasons = reasons_of(index, "denies", text=notes["denies"])
    assert {name: (reasons[name].negated, reasons[name].sentence) for name in ("pneumonia", "walked", "asthma")} == {
        "pneumonia": (True, "No pneumonia."),
        "walked": (True, "Not walked."),
        "asthma": (False, "Has asthma, on albuterol."),
    }
    assert reasons["walked"].concept_id is None


def test_an_affirmed_mention_is_quoted_before_a_negated_one(later):
    reason = reasons_of(later, "changed", text="epilepsy")["epilepsy"]
    assert (reason.negated, reason.note_id, reason.sentence) == (False, "changed-1", "Epilepsy now.")


def test_a_long_sentence_is_cut_between_words_around_the_term(later):
    sentence = reasons_of(later, "long", text="dialysis")["dialysis"].sentence
    assert sentence == "… " + "quiet " * 19 + "with dialysis and " + "stable " * 16 + "…"


def test_a_word_is_found_after_numbers_dates_and_wide_characters(index):
    text = "İİ 😀 5ward on 12-jan-2020, [**Name**] sideward!!! WARDS.\r\nThe ward."
    terms = index.terms(index.query(None, text).notes)
    places = terms.places(terms.numbers[False, "ward"])
    assert [(place.start, place.end) for place in places] == [(50, 55), (62, 66)]
    assert (text[50:55], text[62:66]) == ("WARDS", "ward")


def test_a_word_inside_a_mention_belongs_to_the_concept(index):
    terms = index.terms(index.query(None, "Heart failure.").notes)
    heart = terms.numbers[False, "heart"]
    assert terms.places(heart) == [] and not terms.vectors[heart].any()


def test_deleting_the_reasons_lowers_similarity_more_than_deleting_shared_tfidf_terms(run):
    figures = faithfulness.measure(run, pairs=40)
    assert figures["reasons"]["fall"] > figures["tfidf"]["fall"] > 0


def test_a_quote_carries_every_flag_of_its_place(write_corpus, small_config, train_here, ward_notes):
    notes = {"a": ["Allergies: digoxin.\n\nReturn if there is edema or quizziness.\nH/o asthma."]}
    corpus = write_corpus(ward_notes | notes | {"b": ["Digoxin, edema, quizziness and asthma."]})
    terms = Terms(SavedModel.load(train_here(corpus, small_config("pooled"))), corpus.notes_of(["a"]), {})
    evidence = [terms.evidence(number) for number, term in enumerate(terms.terms) if term.key and terms.places(number)]
    flags = {own.name.lower(): flags_of(own) for own in evidence}
    wanted = {"digoxin": "allergy", "edema": "hypothetical", "quizziness": "hypothetical", "asthma": "historical"}
    assert {name: flags[name] for name in wanted} == {name: [flag] for name, flag in wanted.items()}


def test_each_mention_of_one_long_sentence_gets_its_own_words(index):
    terms = index.terms(index.query(None, "heart failure with ward " * 20_000).notes)
    assert terms.places(terms.numbers[False, "heart"]) == []
    assert len(terms.places(terms.numbers[False, "ward"])) == 20_000
