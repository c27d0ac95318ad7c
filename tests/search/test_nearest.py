"""Search on vectors whose cosines are known by arithmetic."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from caue_ehr.corpus import schema
from caue_ehr.search.index import Index
from caue_ehr.search.nearest import best
from caue_ehr.search.people import People


def on_a_circle(**degrees):
    """An id's first letter is its person. Lengths differ, which a cosine must ignore."""
    angles = np.radians(list(degrees.values()))
    vectors = np.stack([np.cos(angles), np.sin(angles)], 1) * 2 ** np.arange(len(angles))[:, None]
    patients = pa.Table.from_pylist(
        [{"patient_id": id, "subject_id": id[0]} for id in sorted(degrees)], schema.PATIENTS
    )
    return Index("circle", People(list(degrees), patients), vectors.astype(np.float32), None, None)


def found(results):
    return {match.patient_id: round(float(np.degrees(np.arccos(match.similarity)))) for match in results.matches}


@given(st.lists(st.tuples(st.integers(-3, 3), st.booleans()), min_size=1), st.integers(1, 12))
def test_the_best_rows_are_those_of_a_stable_sort(rows, k):
    scores, allowed = zip(*rows, strict=True)
    expected = sorted((row for row in range(len(rows)) if allowed[row]), key=lambda row: -scores[row])[:k]
    assert best(np.array(scores, np.float32), np.array(allowed), k).tolist() == expected


def test_neighbours_come_by_angle_without_the_same_person():
    index = on_a_circle(d=170, a1=0, a2=5, c=-60, b=30)
    assert list(found(index.similar(patient="a1")).items()) == [("b", 30), ("c", 60), ("d", 170)]
    assert found(index.similar(patient="a1", same_subject=True, k=2)) == {"a2": 5, "b": 30}


def test_excluding_one_admission_excludes_the_person():
    results = on_a_circle(a=0, b1=10, b2=20, c=30).similar(patient="a", exclude=["b2"])
    assert (found(results), results.candidates) == ({"c": 30}, 1)


def test_a_cohort_has_each_persons_best_admission_and_no_seed():
    index = on_a_circle(a1=-20, a2=1, b=20, c1=50, c2=10, d1=30, d2=30, e=-40)
    results = index.similar(seeds=["a1", "b"])
    assert (found(results), results.candidates) == ({"c2": 10, "d1": 30, "e": 40}, 3)


def test_a_seed_with_many_admissions_counts_once():
    index = on_a_circle(a1=0, a2=0, a3=0, b=80, c=50)
    assert found(index.similar(seeds=["a1", "a2", "a3", "b", "b"])) == {"c": 10}


def test_a_left_out_seed_is_ranked_among_people_by_the_other_seeds_alone():
    # Without a, the seeds point to 60 degrees; without b, to 50; without c, to 10.
    index = on_a_circle(a=0, b=20, c=100, x1=45, x2=55, y=-30, z=200)
    results = index.similar(seeds=["a", "b", "c"], k=2)
    assert [(seed.subject_id, seed.rank, seed.recalled) for seed in results.seeds] == [
        ("a", 2, True),
        ("b", 2, True),
        ("c", 3, False),
    ]
    assert results.recall == pytest.approx(2 / 3)
    assert index.similar(seeds=["a"]).recall is None
