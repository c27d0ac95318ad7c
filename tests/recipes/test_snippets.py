import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from caue_ehr.recipes.paper.coding import Alphabet, hide_words
from caue_ehr.recipes.paper.snippets import concept_examples, corrupt, cut_notes, other_subjects

rngs = st.integers(0, 2**32).map(np.random.default_rng)


@given(st.lists(st.integers(1, 5000), min_size=1, max_size=20), rngs)
def test_cutting_loses_no_token_and_keeps_to_the_sizes(lengths, rng):
    notes, starts, sizes = cut_notes(np.array(lengths), 200, 512, rng)
    for note, length in enumerate(lengths):
        own = notes == note
        assert [t for s, n in zip(starts[own], sizes[own], strict=True) for t in range(s, s + n)] == list(range(length))
        assert all(200 <= size <= 512 for size in sizes[own]) if length > 512 else own.sum() == 1


def test_each_cut_is_new():
    rng = np.random.default_rng(0)
    assert len({tuple(cut_notes(np.array([3000]), 200, 512, rng)[2]) for _ in range(5)}) == 5


def test_snippets_leave_room_for_berts_own_tokens():
    assert Alphabet(100, [], limit=126).snippet_range(200, 512) == (63, 126)


@given(st.integers(30, 600), rngs)
def test_a_corrupted_copy_differs_in_a_fifth_to_a_third_of_its_places(length, rng):
    tokens = np.zeros(length, int)
    changed = np.count_nonzero(corrupt(tokens, np.array([7, 8]), rng))
    assert length / 5 - 0.5 <= changed <= length / 3 + 0.5
    assert not tokens.any()


@given(st.lists(st.integers(0, 4), min_size=2, max_size=20), rngs)
def test_negatives_are_distinct_rows_of_other_people(subjects, rng):
    for subject, rows in zip(subjects, other_subjects(np.array(subjects), 3, rng), strict=True):
        others = {row for row, other in enumerate(subjects) if other != subject}
        assert set(rows[rows >= 0]) <= others
        assert len(set(rows[rows >= 0])) == (rows >= 0).sum() == min(3, len(others))


@given(st.sets(st.integers(0, 9), min_size=1), rngs)
def test_concept_negatives_are_exactly_those_that_the_patient_lacks(own, rng):
    examples = concept_examples(np.array(sorted(own)), 10, positives=4, negatives=300, rng=rng)
    assert set(examples[:, 0]) <= own
    assert len(set(examples[:, 0])) == min(4, len(own))
    assert set(examples[:, 1:].flat) == (set(range(10)) - own or {-1})


def test_masking_follows_berts_shares():
    hidden, answers = hide_words(np.full(100_000, 5), 1, np.array([9]), np.random.default_rng(0))
    shares = [(answers == 5).mean(), (hidden == 1).mean(), (hidden == 9).mean()]
    np.testing.assert_allclose(shares, [0.15, 0.12, 0.015], atol=0.003)
    assert (hidden[answers < 0] == 5).all()
