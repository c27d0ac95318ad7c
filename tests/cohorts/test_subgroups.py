"""Clusters, their names, and their absence."""

import json
import random

import numpy as np
import pytest

from caue_ehr import CaueError
from caue_ehr.cohorts.clustering import cluster
from caue_ehr.cohorts.population import Population
from caue_ehr.cohorts.subgroups import find_subgroups

PROBLEMS = (
    "asthma gout epilepsy migraine anemia psoriasis glaucoma cirrhosis obesity dementia sepsis vertigo insomnia acne"
)


def test_four_kinds_of_patients_are_found_and_named(caue, ward_corpus, rows, tmp_path):
    done = caue("subgroups", "--corpus", ward_corpus.folder, "--output", tmp_path / "groups.csv", "--json")
    groups = {group["typical"][0].rstrip("0123456789"): group for group in json.loads(done.stdout)["groups"]}
    assert {kind: (group["size"], group["stability"]) for kind, group in groups.items()} == dict.fromkeys(
        ["heart", "lung", "kidney", "brain"], (16, 1)
    )
    assert {own["share_elsewhere"] for group in groups.values() for own in group["concepts"]} == {0}
    assert {"Asthma", "Cough", "Wheezing", "Pneumonia"} & set(groups["lung"]["name"].split(" · "))
    assert {row["subgroup_name"] for row in rows(tmp_path / "groups.csv") if "lung" in row["patient_id"]} == {
        groups["lung"]["name"]
    }


@pytest.mark.parametrize("patients", [20, 100, 400])
def test_one_stretched_cloud_has_no_structure(patients):
    vectors = np.random.default_rng(patients).normal(size=(patients, 50)) / np.arange(1, 51)
    assert not cluster(vectors.astype(np.float32), None, 0).has_structure


def test_patients_with_unrelated_problems_are_said_to_have_no_structure(build):
    draw = random.Random(0).sample
    texts = [f"Has {', '.join(draw(PROBLEMS.split(), 6))}." for _ in range(120)]
    population = Population.open(build({"patient_id": range(120), "text": texts}))
    found = find_subgroups(population, np.arange(120))
    assert (found.groups, str(found)[:12], found.table["subgroup"].null_count) == ([], "No structure", 120)
    assert "only cut that cloud up" in str(find_subgroups(population, np.arange(120), groups=3))


def test_equal_patients_have_no_structure_and_too_few_are_refused(build):
    population = Population.open(build({"patient_id": range(20), "text": ["Asthma and gout."] * 20}))
    assert not find_subgroups(population, np.arange(20)).has_structure
    with pytest.raises(CaueError, match="at least 16 patients, and there are 15"):
        find_subgroups(population, np.arange(15))
