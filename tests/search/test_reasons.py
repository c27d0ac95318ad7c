"""Reasons come from the model, and point at the right text."""

import numpy as np
import pyarrow.parquet as pq
import pytest

import caue_ehr
from benchmarks import faithfulness
from caue_ehr.concepts.mention import flags_of
from caue_ehr.embed.saved_model import SavedModel
from caue_ehr.etl import shard
from caue_ehr.features.statuses import Status
from caue_ehr.search import index as searching
from caue_ehr.search.terms import Terms


def reasons_of(index, patient, like=None, text=None):
    person = index.people.person
    others = [other for other, row in index.people.rows.items() if person[row] != person[index.people.rows[patient]]]
    matches = index.similar(patient=like, text=text, exclude=others, reasons=99).matches
    [match] = [match for match in matches if match.patient_id == patient]
    return {reason.name.lower(): reason for reason in match.reasons}


def test_the_terms_of_every_patient_add_up_to_the_stored_vector(index):
    ids = list(index.people.rows)[: index.people.searchable]
    sums = [index.terms(index.notes_of(patient)).vectors.sum(axis=0) for patient in ids]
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
    reasons = reasons_of(index, "denies", text="Not walked.") | reasons_of(index, "denies", text=notes["denies"])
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
    assert [term.is_concept for term in terms.numbers if term.key] == [True]


def test_deleting_the_reasons_lowers_similarity_more_than_deleting_shared_tfidf_terms(run):
    figures = faithfulness.measure(run, pairs=40)
    assert figures["reasons"]["fall"] > figures["tfidf"]["fall"] > 0


def test_a_quote_carries_every_flag_of_its_place(write_corpus, small_config, train_here, ward_notes):
    notes = {"a": ["Allergies: digoxin.\n\nReturn if there is edema or quizziness.\nH/o asthma."]}
    corpus = write_corpus(ward_notes | notes | {"b": ["Digoxin, edema, quizziness and asthma."]})
    terms = Terms(SavedModel.load(train_here(corpus, small_config("pooled"))), corpus.notes_of(["a"]), {})
    evidence = terms.evidence({number: Status.HAD for term, number in terms.numbers.items() if term.key}).values()
    flags = {own.name.lower(): flags_of(own) for own in evidence}
    wanted = {"digoxin": "allergy", "edema": "hypothetical", "quizziness": "hypothetical", "asthma": "historical"}
    assert {name: flags[name] for name in wanted} == {name: [flag] for name, flag in wanted.items()}


def test_each_mention_of_one_long_sentence_gets_its_own_words(index):
    terms = index.terms(index.query(None, "heart failure with ward " * 20_000).notes)
    assert (False, "heart") not in terms.numbers
    assert len(terms.places(terms.numbers[False, "ward"])) == 20_000


@pytest.mark.parametrize("notes_at_once", [1, 200])
def test_a_patient_has_the_same_reasons_in_a_list_as_alone(index, monkeypatch, notes_at_once):
    monkeypatch.setattr(searching, "NOTES_AT_ONCE", notes_at_once)
    for match in index.similar(patient="denies", k=100, reasons=99).matches[::9]:
        listed = {reason.name.lower(): reason for reason in match.reasons}
        for name, alone in reasons_of(index, match.patient_id, like="denies").items():
            assert (listed[name].sentence, listed[name].note_id) == (alone.sentence, alone.note_id)
            assert listed[name].contribution == pytest.approx(alone.contribution, abs=1e-5)


def test_a_word_gets_its_status_from_a_heading_far_above_it(index):
    text = "Asthma.\n\nFamily history:\nGout. Epilepsy. Dementia. Quizziness.\n\nAssessment:\nEdema. Zanyness."
    terms = index.terms(index.query(None, text).notes)
    flags = [terms.places(terms.numbers[False, stem])[0].flags for stem in ("quizzi", "zany")]
    assert flags == [("family",), ()]


def test_what_only_shares_a_word_with_the_query_is_no_reason():
    notes = ["Depression and insomnia.", "ST segment depression on the treadmill.", "Back pain.", "Chest pain."] * 4
    model = caue_ehr.fit(notes, dimensions=8, epochs=0)

    def reasons(text):
        return {reason.name for match in model.similar(text=text, k=16).matches for reason in match.reasons}

    assert reasons("ST segment depression") & {"Depression", "ST segment depression"} == {"ST segment depression"}
    assert reasons("chest pain") >= {"Back pain", "Chest pain"}


def test_reasons_do_not_depend_on_how_the_notes_are_stored(ward_notes, monkeypatch):
    def reasons(**build):
        model = caue_ehr.fit([own[0] for own in ward_notes.values()], build=build, dimensions=8, epochs=0)
        index = model.fitted_.index
        files = [file for own in index.corpus.shards_of() for file in own.note_files]
        terms = [index.terms(notes) for notes in index._in_blocks(["3", "17", "18", "40"])]
        quoted = [own.evidence(dict.fromkeys(range(len(own.patient)), Status.HAD)) for own in terms]
        return sum(pq.read_metadata(file).num_row_groups > 1 for file in files), {
            e for own in quoted for e in own.values()
        }

    whole = reasons()
    monkeypatch.setattr(shard, "GROUP_BYTES", 1_000)
    parted = reasons(shard_megabytes=0.002)
    assert whole[0] == 0 and parted[0] > 1 and whole[1] == parted[1] != set()
