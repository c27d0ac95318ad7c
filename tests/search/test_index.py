"""Searching a trained run from Python."""

import shutil
from dataclasses import replace
from datetime import date

import pytest

import caue_ehr
from caue_ehr import CaueError
from caue_ehr.storage.embeddings import Embeddings, read_embeddings, write_embeddings


def ids(results):
    return [match.patient_id for match in results.matches]


def test_a_few_words_find_patients_of_that_kind(index):
    assert all(id.startswith("heart") for id in ids(index.similar(text="heart failure on digoxin", k=5)))


def test_a_patients_own_notes_find_that_patient(index, notes):
    [match] = index.similar(text=notes["heart0b"], k=1).matches
    assert (match.patient_id, match.subject_id, match.similarity) == ("heart0b", "person", pytest.approx(1, abs=1e-5))


def test_words_that_the_model_ignores_are_named(index):
    assert index.similar(text="asthma during zzyzx", k=1).notices == ["The model does not know: zzyzx."]


def test_a_long_query_is_told_only_if_most_of_it_is_unknown(index, notes):
    spanish = "Mujer de sesenta años que ingresa por dolor torácico intenso, con edema en ambas piernas. " * 3
    [notice] = index.similar(text=spanish, k=1).notices
    assert notice.startswith("The model does not know 12 of the query's 13 different words")
    assert index.similar(text=notes["lung3"][0] + " Zzyzx qwrt.", k=1).notices == []


@pytest.mark.parametrize(
    ("filters", "numbers"),
    [
        ({"min_age": 63}, [13, 14, 15]),
        ({"max_age": 51}, [0, 1]),
        ({"min_age": 55, "max_age": 58, "sex": "M"}, [5, 7]),
        ({"last_note_from": date(2020, 1, 3), "last_note_until": date(2020, 1, 4)}, [2, 3]),
    ],
)
def test_filters_include_both_ends_and_drop_unknown_values(index, filters, numbers):
    expected = {f"{kind}{n}" for kind in ("heart", "lung", "kidney", "brain") for n in numbers}
    assert set(ids(index.similar(text="asthma", k=99, reasons=0, **filters))) == expected


def test_the_last_note_is_the_persons_over_all_admissions(index):
    assert set(ids(index.similar(text="asthma", last_note_from=date(2021, 6, 1)))) == {"heart0", "heart0b"}


def test_an_excluded_admission_without_a_vector_still_excludes_its_person(index):
    everyone = set(ids(index.similar(text="edema", k=99, reasons=0)))
    assert everyone - set(ids(index.similar(text="edema", k=99, reasons=0, exclude=["blank"]))) == {"heart1"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Give one of"),
        ({"patient": "heart1", "text": "edema"}, "Give one of"),
        ({"patient": "nobody"}, "None of the 70 patients"),
        ({"patient": "person"}, "It is a subject_id"),
        ({"patient": "blank"}, "has no vector"),
        ({"text": " \n"}, "is empty"),
        ({"text": "zzyzx"}, "knows no word"),
        ({"seeds": []}, "is empty"),
        ({"seeds": ["blank"]}, "No seed has a vector"),
        ({"seeds": "heart1"}, "not one string"),
        ({"seeds": ["heart1", "nobody"]}, r"seeds\[1\]"),
        ({"text": "edema", "k": 0}, "at least 1"),
        ({"text": "edema", "min_age": 60, "max_age": 50}, "above the highest"),
        ({"text": "edema", "last_note_from": "2020"}, "datetime.date"),
    ],
)
def test_an_impossible_search_says_why(index, arguments, message):
    with pytest.raises(CaueError, match=message):
        index.similar(**arguments)


def test_patients_from_after_training_are_searched_and_explained(later):
    first = later.similar(text="asthma").matches[0]
    assert (first.patient_id, first.reasons[0].sentence) == ("wheezes", "Asthma with wheezing.")
    with pytest.raises(CaueError, match="No patient's age is known"):
        later.similar(text="asthma", min_age=18)


def test_vectors_from_other_notes_never_borrow_the_notes_of_equal_ids(run, tmp_path):
    write_embeddings(replace(read_embeddings(run), corpus_fingerprint=None), tmp_path / "new.parquet")
    results = caue_ehr.load_index(run, embeddings=tmp_path / "new.parquet").similar(text="asthma")
    assert results.matches and not any(match.reasons for match in results.matches)
    assert "--corpus" in results.notices[0]


@pytest.mark.parametrize("kind", ["model", "corpus"])
def test_vectors_that_do_not_belong_are_refused(run, corpus, tmp_path, kind):
    write_embeddings(replace(read_embeddings(run), **{f"{kind}_fingerprint": "other"}), tmp_path / "other.parquet")
    with pytest.raises(CaueError, match=f"another {kind}"):
        caue_ehr.load_index(run, corpus.folder, tmp_path / "other.parquet")


def test_a_baseline_is_searched_by_patient_and_says_that_it_has_no_reasons(run, index, finish, tmp_path):
    shutil.copy(run / "embeddings.parquet", tmp_path)
    baseline = caue_ehr.load_index(finish(tmp_path))
    results = baseline.similar(patient="heart0")
    assert ids(results) == ids(index.similar(patient="heart0"))
    assert results.notices[0].startswith("No reasons")
    with pytest.raises(CaueError, match="without a model to read text"):
        baseline.similar(text="asthma")


def test_another_tools_vectors_are_not_explained_by_this_model(run, corpus, tmp_path):
    own = read_embeddings(run)
    write_embeddings(Embeddings(own.patient_ids, own.vectors[:, :3], "theirs"), tmp_path / "theirs.parquet")
    results = caue_ehr.load_index(run, corpus.folder, tmp_path / "theirs.parquet").similar(patient="heart0")
    assert len(results.matches) == 10 and "theirs" in results.notices[0]


def test_the_papers_recipe_is_searched_by_text_and_says_that_it_has_no_reasons(
    train_here, small_config, corpus, finish, notes
):
    results = caue_ehr.load_index(finish(train_here(corpus, small_config("gru")))).similar(text=notes["lung3"])
    assert ids(results)[0] == "lung3"
    assert results.notices[0].startswith("No reasons: this model's recipe")
