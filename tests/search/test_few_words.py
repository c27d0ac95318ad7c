"""A search by a few words ranks by what a patient has."""

import pytest

import caue_ehr
from caue_ehr.search.result_summary import results_text

NOTES = {
    "both": "Asthma. Asthma with cough.",
    "asthma": "Asthma, epilepsy, migraine, dementia, vertigo and tremor.",
    "denies cough": "Asthma, proteinuria, hematuria, uremia and oliguria. No cough.",
    "denies asthma": "No asthma. No wheezing. Slept.",
    "father": "Edema. His father had asthma.",
    "fibrillation": "Tremor and vertigo. Ventricular fibrillation.",
    "allergic": "Orthopnea and edema. Allergies: digoxin.",
    "takes": "Takes digoxin.",
    "walked": "Asthma. Walked.",
    "rare word": "Uremia and nephritis, after quizzing.",
}


@pytest.fixture(scope="module")
def few(run, write_corpus):
    return caue_ehr.load_index(run, corpus=write_corpus({id: [note] for id, note in NOTES.items()}).folder)


def ranked(index, text):
    return [match.patient_id for match in index.similar(text=text, reasons=0).matches]


def test_those_who_have_it_come_before_those_who_deny_it_or_whose_father_had_it(few):
    assert set(ranked(few, "asthma")[:4]) == {"both", "asthma", "denies cough", "walked"}


@pytest.mark.parametrize(("text", "unwanted"), [("asthma without cough", "both"), ("asthma, not walked", "walked")])
def test_a_denial_puts_those_who_have_it_behind_the_others(few, text, unwanted):
    assert set(ranked(few, text)[:3]) == {"both", "asthma", "denies cough", "walked"} - {unwanted}


@pytest.mark.parametrize(
    ("text", "first", "quote"),
    [
        ("arrhythmia", "fibrillation", "Ventricular fibrillation."),
        ("family history of asthma", "father", "His father had asthma."),
        ("digoxin allergy", "allergic", "Allergies: digoxin."),
        ("digoxin", "takes", "Takes digoxin."),
    ],
)
def test_kinds_of_a_concept_are_found_and_quoted_with_the_status_asked_for(few, text, first, quote):
    match = few.similar(text=text, reasons=1).matches[0]
    assert (match.patient_id, match.reasons[0].sentence) == (first, quote)


def test_a_category_of_icd_finds_what_is_filed_under_it(run, write_corpus):
    notes = {"a": ["Edema. Hypokalemia."], "b": ["Edema. Cough."], "c": ["Vertigo."]}
    index = caue_ehr.load_index(run, corpus=write_corpus(notes).folder)
    match = index.similar(text="edema, disorders of fluid, electrolyte and acid-base balance").matches[0]
    assert match.patient_id == "a"


def test_search_and_criteria_agree_on_the_kinds_of_a_concept(run, write_corpus):
    notes = {"codeine": ["Edema. Takes codeine."], "oxycodone": ["Edema. Takes oxycodone."], "neither": ["Edema."]}
    corpus = write_corpus(notes).folder
    index = caue_ehr.load_index(run, corpus=corpus)
    for term, having in {"codeine": {"codeine"}, "opioid": {"codeine", "oxycodone"}}.items():
        credited = {own.patient_id for own in index.similar(text=term).matches if own.score > own.similarity}
        assert credited == set(caue_ehr.cohort(corpus, term).patient_ids) == having


def test_a_word_that_the_model_lacks_still_counts_in_the_rank(few):
    plain, more = (
        few.similar(text=text, k=10).to_pandas().set_index("patient_id") for text in ("edema", "edema quizzing")
    )
    assert (more.score - plain.score).idxmax() == "rare word"


def test_the_score_ranks_and_the_similarity_stays_the_cosine(few, run):
    results, model = few.similar(text="asthma"), caue_ehr.load(run)
    scores = [match.score for match in results.matches]
    cosines = model.embed([NOTES[match.patient_id] for match in results.matches]) @ model.embed(["asthma"])[0]
    assert scores == sorted(scores, reverse=True) == results.to_pandas().score.tolist()
    assert [match.similarity for match in results.matches] == pytest.approx(cosines, abs=1e-5) != scores
    assert f"{scores[0]:.3f}" in results_text(results, None)


@pytest.mark.parametrize("query", [{"patient": "both"}, {"seeds": ["both"]}, {"text": "Asthma, " * 20}])
def test_other_searches_go_by_cosine(few, query):
    assert all(match.score == match.similarity for match in few.similar(**query).matches)


def test_a_run_ranks_alike_with_its_stored_postings_and_from_its_corpus(run, index, corpus):
    rebuilt = caue_ehr.load_index(run, corpus.folder, run / "embeddings.parquet")
    stored, made = (own.similar(text="asthma without cough", k=70, reasons=0).matches for own in (index, rebuilt))
    assert index._postings is not None and rebuilt._postings is None and stored == made
