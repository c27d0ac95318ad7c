"""The default recipe's vectors tell what a patient has from what it has not."""

import numpy as np
import pandas as pd
import pytest

import caue_ehr

PAIRS = [
    ("She has asthma and pneumonia.", "She has no asthma and no pneumonia."),
    ("He has epilepsy.", "His father had epilepsy."),
    ("Digoxin.", "Allergies: digoxin."),
    ("Edema.", "Return if edema."),
]


@pytest.fixture(scope="module")
def train(write_corpus, ward_notes, small_config, train_here):
    """On notes that deny nothing."""
    corpus = write_corpus(ward_notes | {f"fluids{day}": [f"Ins and outs {day}."] for day in ("even", "up", "down")})
    return lambda encoder="pooled", **changes: caue_ehr.load(train_here(corpus, small_config(encoder, **changes)))


@pytest.fixture(scope="module")
def model(train):
    return train()


def cosine(model, one, other):
    return float(np.dot(*model.embed([one, other])))


@pytest.mark.parametrize("pair", PAIRS)
def test_what_is_not_had_points_another_way(model, pair):
    assert abs(cosine(model, *pair)) < 0.4


def test_the_words_of_a_denied_mention_are_denied_too(train):
    assert cosine(train(**{"concepts.limit": 0}), *PAIRS[0]) < 0.4


def test_denials_keep_their_angles(model):
    assert cosine(model, "No asthma.", "No cough.") == pytest.approx(cosine(model, "Asthma.", "Cough."), abs=1e-5)
    assert cosine(model, "No asthma.", "His father had asthma.") < 0.6


def test_the_settings_can_count_denials_and_relatives_as_had(train, model):
    pairs = [PAIRS[0], ("Epilepsy.", "FHx of epilepsy.")]  # Unlike "father", this cue has no meaning of its own.
    keeping = train(**{"concepts.keep_negated": True, "concepts.keep_family": True})
    assert [cosine(keeping, *pair) for pair in pairs] == pytest.approx([1, 1], abs=1e-5)
    assert max(cosine(model, *pair) for pair in pairs) < 0.9


def test_a_stop_word_never_counts_though_another_word_has_its_stem(model):
    assert cosine(model, "Asthma.", "Asthma in and out.") == pytest.approx(1, abs=1e-6)
    assert cosine(model, "Asthma.", "Asthma, ins and outs.") < 0.999


def test_a_note_is_more_about_what_it_opens_with(model):
    first, last = model.embed(
        [f"{one}. {'it ' * 300}. {other}." for one, other in (("Asthma", "Epilepsy"), ("Epilepsy", "Asthma"))]
    )
    (asthma,) = model.embed(["Asthma."])
    assert first @ asthma > last @ asthma + 0.1


@pytest.mark.slow
def test_on_hospital_notes(open_data):
    model = caue_ehr.fit(pd.read_csv(open_data / "mtsamples" / "notes.csv.gz", dtype=str))
    assert cosine(model, "She has diabetes and a kidney stone", "She has no diabetes and no kidney stone") < 0.5
    assert cosine(model, "He has colon cancer", "His father had colon cancer") < 0.5
