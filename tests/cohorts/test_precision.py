"""Simulated reviewers, whose verdicts the ranking can learn, and the precision that they are shown."""

import random

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from caue_ehr.cohorts.cohort import Cohort
from caue_ehr.cohorts.population import Population
from caue_ehr.cohorts.review import Review
from caue_ehr.cohorts.studies import Studies
from caue_ehr.config.cohort_settings import CohortConfig
from caue_ehr.search.relevance import Precision

FINDINGS = ["gout", "eczema", "migraine", "anemia", "psoriasis", "epilepsy", "obesity", "insomnia"]
PATIENTS = 200


@pytest.fixture(scope="module")
def population(build):
    rng = random.Random(0)
    texts = [f"Asthma, {', '.join(rng.sample(FINDINGS, 3))}." for _ in range(PATIENTS)]
    return Population.open(build({"patient_id": [f"p{n}" for n in range(PATIENTS)], "text": texts}))


def coverage(population, runs, review):
    """The share of runs in which `review` is given an interval that holds the truth. Each has other true cases."""
    covered = []
    for rng in map(np.random.default_rng, range(runs)):
        signs = population.vectors @ rng.normal(size=population.vectors.shape[1])
        signs += rng.normal(size=PATIENTS) * signs.std() / 3
        truth = signs > np.quantile(signs, rng.uniform(0.1, 0.9))
        precision = review(np.where(truth, "yes", "no").tolist(), rng)
        assert precision.value is not None
        covered.append(precision.low <= truth.mean() <= precision.high)
    return np.mean(covered)


def after_a_count(read, wanted):
    return len(read) >= wanted


def when_it_looks_good(read, _):
    return len(read) >= 60 or (len(read) >= 12 and read[-6:] == ["yes"] * 6)


def when_it_goes_wrong(read, _):
    return len(read) >= 60 or (len(read) >= 12 and read[-2:] == ["no"] * 2)


@pytest.mark.parametrize("stops", [after_a_count, when_it_looks_good, when_it_goes_wrong])
def test_the_interval_covers_the_truth_whenever_the_reviewer_stops(population, stops):
    answer = population.questions.answer("asthma")

    def review(truth, rng):
        own, wanted = Review(population, answer, answer.met), rng.integers(10, 80)
        while not stops(list(own.verdicts.values()), wanted):
            row = int(own.waiting(own.scores(), 1)[0])
            own.verdicts[row] = truth[row]
        return own.precision

    assert coverage(population, 40, review) >= 0.9


@pytest.mark.slow
def test_it_does_for_those_who_read_the_top_of_each_of_the_commands_files(population, tmp_path):
    path = tmp_path / "round.csv"

    def review(truth, rng):
        found = Cohort(population, "asthma", None, 20, CohortConfig())
        for count in [rng.integers(3, 15), *rng.integers(10, 30, rng.integers(1, 4))]:
            table = found.to_pandas()
            table.loc[: count - 1, "verdict"] = [
                truth[row] for row in population.rows(list(table["patient_id"][:count]))
            ]
            table.to_csv(path, index=False)
            found = Cohort(population, None, path, 20, CohortConfig())
        return found.precision

    assert coverage(population, 60, review) >= 0.9


@pytest.mark.slow
def test_it_does_in_the_explorers_reviews(population, tmp_path_factory):
    def review(truth, rng):
        folder = tmp_path_factory.mktemp("reviews")
        study = Studies(population, folder).of_criteria("asthma")
        for _ in range(rng.integers(10, 35)):
            row = int(study.review.waiting(study.review.scores(), 1)[0])
            study.judge(row, truth[row])
        return Studies(population, folder).open("asthma").review.precision

    assert coverage(population, 30, review) >= 0.9


def test_one_in_three_is_drawn_at_random_however_the_reading_is_divided(population):
    answer = population.questions.answer("asthma")
    for at_once in (1, 7, 30):
        own = Review(population, answer, answer.met)
        while len(own.verdicts) < 70:
            own.verdicts |= dict.fromkeys(own.waiting(own.scores(), 0)[:at_once].tolist(), "yes")
        assert own.precision.sampled >= 10 + 60 // 3


def test_the_likeliest_alone_give_no_estimate(population, tmp_path):
    table = Cohort(population, "asthma", None, 0, CohortConfig()).to_pandas()
    pd.DataFrame(table[5:45]).assign(verdict="yes").to_csv(tmp_path / "picked.csv", index=False)
    found = Cohort(population, None, tmp_path / "picked.csv", 0, CohortConfig())
    assert (found.precision.accepted, found.precision.value) == (40, None)
    assert "No estimate of precision yet" in str(found)


@pytest.mark.parametrize(("yes", "no"), [(1, 0), (0, 4), (18, 2), (500, 499)])
def test_the_interval_is_the_exact_one(yes, no):
    verdicts = ["yes"] * yes + ["no"] * no + ["unsure"]
    own = Precision.of(verdicts, ["yes"], verdicts, is_whole=True)
    assert (own.low, own.high) == pytest.approx(binomtest(yes, yes + no).proportion_ci(method="exact"), abs=1e-6)
