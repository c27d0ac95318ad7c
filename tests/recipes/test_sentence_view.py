import pickle
import shutil

import numpy as np
import pytest

import caue_ehr
from caue_ehr.search.result_summary import results_text


@pytest.fixture(scope="module")
def model(ward_notes, tiny_bert, tmp_path_factory):
    folder = shutil.copytree(tiny_bert, tmp_path_factory.mktemp("view") / "bert")
    fitted = caue_ehr.fit(list(ward_notes.values()), dimensions=16, pooling={"sentence_model": folder})
    shutil.rmtree(folder)
    return fitted


def test_the_view_follows_the_recipes_own_vector_with_its_share(model, ward_notes):
    notes = ["Asthma with wheezing.", "Edema, on furosemide."]
    vectors = model.embed(notes)
    assert vectors.shape == (2, 16 + 32) == (2, len(model.get_feature_names_out()))
    own = caue_ehr.fit(list(ward_notes.values()), dimensions=16).embed(notes)
    np.testing.assert_allclose(vectors[:, :16], 0.7**0.5 * own, atol=1e-5)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)


def test_the_sentence_model_is_not_shown_what_is_denied(model):
    one, other, denial = model.embed(["Edema. No asthma.", "Edema. No epilepsy.", "No asthma."])
    np.testing.assert_allclose(one[16:], other[16:], atol=1e-6)
    assert not denial[16:].any() and np.linalg.norm(denial) == pytest.approx(1)
    assert np.isnan(model.embed(["Zzyzx."], unknown="nan")).all()


def test_the_terms_and_the_views_one_line_add_up_to_the_similarity(model):
    results = model.similar(patient="0", k=3, reasons=2)
    index = model.fitted_.index
    for match in results.matches:
        *terms, view = match.reasons
        of_terms = (
            index.terms(index.notes_of(match.patient_id)).vectors.sum(axis=0) @ index.vectors[index.people.row_of("0")]
        )
        assert (len(terms), view.name) == (2, "(sentence model)")
        assert of_terms + view.contribution == pytest.approx(match.similarity, abs=1e-5)
    assert results_text(results, None).count("(sentence model)") == 3


def test_the_saved_folder_holds_the_sentence_model(model, tmp_path):
    model.save(tmp_path / "run")
    for copy in (caue_ehr.load(tmp_path / "run"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.embed(["Asthma."]), model.embed(["Asthma."]))


def test_a_folder_without_a_model_is_refused_before_any_work(tmp_path):
    with pytest.raises(caue_ehr.CaueError, match=r"pooling\.sentence_model: .* holds no model"):
        caue_ehr.fit([None], pooling={"sentence_model": tmp_path})
