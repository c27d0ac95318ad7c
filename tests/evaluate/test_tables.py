import csv
import io
import json
from itertools import combinations

import numpy as np
import pytest

from caue_ehr.config.build import BuildConfig, MimicConfig
from caue_ehr.config.evaluate import EvaluateConfig
from caue_ehr.config.load import to_mapping
from caue_ehr.errors import CaueError
from caue_ehr.evaluate.bootstrap import Estimate, Resamples
from caue_ehr.evaluate.paper.cohorts import corpus_table
from caue_ehr.evaluate.paper.regression import coefficients, p_values
from caue_ehr.evaluate.paper.render import Table, comma_separated, latex, markdown, table_document, write_tables
from caue_ehr.evaluate.paper.table_layout import paper_tables
from caue_ehr.ingest.source_rows import Dropped
from caue_ehr.jobs.evaluate_job import run_evaluation

CONFIG = EvaluateConfig(resamples=100)


def make(corpus, runs, **options):
    tables = paper_tables(corpus, runs, CONFIG, word_vectors=None, bert_model="tiny-bert", **options)
    return {table.number: table for table in tables}


def cells(table):
    return {row[0]: dict(zip(table.columns, row, strict=True)) for row in table.rows}


@pytest.fixture(scope="module")
def runs(corpus, vectors_file):
    return {
        "word2user": [vectors_file(corpus, noise=1)],
        "word2user+concepts": [vectors_file(corpus, noise=0.2)],
        "caue-bert": [vectors_file(corpus, "first", seed=1), vectors_file(corpus, "second", noise=2, seed=2)],
        "my method": [vectors_file(corpus, noise=0.2)],
    }


@pytest.fixture(scope="module")
def tables(corpus, runs):
    return make(corpus, runs)


def test_a_cell_is_the_mean_over_seeds_of_what_evaluate_reports(tables, corpus, runs):
    scores = run_evaluation(runs["caue-bert"], corpus.folder, CONFIG).runs
    mean = (scores["first"].metrics["map"].value + scores["second"].metrics["map"].value) / 2
    assert cells(tables[2])["CAUE-BERT"]["Phenotype MAP"].value == pytest.approx(mean)
    assert cells(tables[4])["BERT +CC+CT"]["Phenotype MAP"].value == pytest.approx(mean)


def test_added_embeddings_join_table_2_above_the_floor_and_the_ceiling(tables):
    names = ["word2user", "CAUE-BERT", "my method", "age, sex, note count", "random vectors", "best possible"]
    assert list(cells(tables[2])) == names


@pytest.mark.parametrize(("column", "better"), [("Phenotype MAP", 1), ("Relatedness MSE", -1)])
def test_a_gain_is_positive_for_an_improvement_and_paired_on_the_same_folds(tables, column, better):
    plain, same_as_enriched = (cells(tables[2])[name][column] for name in ("word2user", "my method"))
    gain = cells(tables[3])["word2user"][column]
    assert gain.percent == pytest.approx(100 * better * (same_as_enriched.value / plain.value - 1))
    assert gain.percent > 0
    np.testing.assert_allclose(gain.difference.samples, same_as_enriched.samples - plain.samples)


def test_tables_name_what_stood_in_for_the_papers_resources(tables):
    notes = " ".join(tables[2].notes)
    assert all(words in notes for words in ("in place of MetaMap", "word2vec trained on this corpus", "tiny-bert"))


def test_table_5_takes_one_patient_of_each_subject(tables):
    assert "pairs of 80 patients" in tables[5].notes[0]
    assert cells(tables[5])["n-gram"]["p"] == 0.001


def test_added_embeddings_that_lack_a_patient_are_refused(corpus, vectors_file):
    with pytest.raises(CaueError, match="1 of its 120 patients have no vector"):
        make(corpus, {"mine": [vectors_file(corpus, rows=slice(1, None))]})


def test_mortality_is_left_out_on_summaries_and_taken_from_the_mortality_corpus(corpus_of, admissions, vectors_file):
    summaries = corpus_of(admissions[:60], has_discharge_summaries=True, source="mimic3")
    early = corpus_of(admissions[60:])
    runs = {"word2user": [vectors_file(summaries, noise=0)]}
    table = make(summaries, runs)[2]
    alone = cells(table)["word2user"]
    assert not [column for column in table.columns if "Mortality" in column]
    assert "Mortality is not scored: discharge summaries say who died" in " ".join(table.notes)
    assert alone["Phenotype MAP, paper"] == ".321"

    tables = make(summaries, runs, mortality_corpus=early, mortality_runs={"word2user": [vectors_file(early, noise=9)]})
    assert cells(tables[2])["word2user"]["Mortality AUROC"].value < 0.8
    assert cells(tables[2])["word2user"]["Mortality F1, paper"] == ".861"
    assert cells(tables[2])["word2user"]["Phenotype MAP"].value == alone["Phenotype MAP"].value


def test_table_1_checks_a_mimic_cohort_against_the_published_counts(corpus_of, admissions):
    dropped = {Dropped.UNDER_AGE: 8000, Dropped.NO_NOTE: 2976}
    statistics = {"patients": 48_000, "notes": 40_000}
    summaries = corpus_of(admissions[:2], source="mimic3", statistics=statistics, dropped=dropped)
    early = corpus_of(
        admissions[:2],
        source="mimic3",
        settings=to_mapping(BuildConfig(mimic=MimicConfig(cohort="first_48_hours"))),
        statistics={"patients": 21_000, "deaths": 2797},
        dropped={Dropped.UNDER_AGE: 7910, Dropped.SHORT_STAY: 21_137, Dropped.NO_NOTE: 139},
    )
    checks = {name: row["Check"] for name, row in cells(corpus_table(summaries, early, [])).items()}
    assert (checks["Patients"], checks["Notes"]) == ("close (-1.7%)", "DIFFERS (-27.1%)")
    assert list(checks.values()).count("equal") == 5


def test_synthetic_data_in_mimics_format_is_not_set_beside_the_paper(corpus_of, admissions):
    assert "Published" not in corpus_table(corpus_of(admissions[:2], source="mimic3", synthetic=True), None, []).columns


def similarities(rng, size=30):
    vectors = rng.standard_normal((size, 3)) + 1
    return vectors @ vectors.T


def test_coefficients_are_least_squares_over_the_pairs_of_each_resample():
    rng = np.random.default_rng(0)
    first, second = similarities(rng), similarities(rng)
    response = 0.5 * first + similarities(rng)
    resamples = Resamples.draw(np.arange(30), 2, seed=0)
    estimates = coefficients(response, [first, second], resamples)
    for column, counts in enumerate(resamples.counts.T):
        pairs = [(i, j) for i, j in combinations(np.repeat(np.arange(30), counts.astype(int)), 2) if i != j]
        design = [[1, first[pair], second[pair]] for pair in pairs]
        expected = np.linalg.lstsq(design, [response[pair] for pair in pairs])[0][1:]
        np.testing.assert_allclose([estimate.samples[column] for estimate in estimates], expected)


def test_the_permutation_test_finds_a_real_predictor_and_rarely_one_that_only_follows_it():
    rng = np.random.default_rng(0)
    results = []
    for seed in range(20):
        real = similarities(rng)
        results.append(p_values(real + similarities(rng), [real, real + similarities(rng)], seed))
    found, mistaken = (np.array(results) <= 0.05).sum(axis=0)
    assert found >= 18
    assert mistaken <= 3  # At the level of 5%, four or more of twenty happen 1.6% of the time.


NAME = "=a|b_ <i>&50%"
AWKWARD = Table(2, "Scores", ["Method", "MAP"], [[NAME, Estimate(np.array([0.5, 0.25, 0.25]))]], [])


def test_a_users_name_stays_text_in_every_format():
    assert r"| =a\|b_ \<i>&50% | .500 [.250, .250] |" in markdown(AWKWARD)
    assert r"=a\textbar{}b\_ \textless{}i\textgreater{}\&50\% & .500" in latex(AWKWARD)
    rows = list(csv.reader(io.StringIO(comma_separated(AWKWARD))))
    assert rows == [["Method", "MAP", "MAP low", "MAP high"], [f"'{NAME}", "0.5", "0.25", "0.25"]]
    assert table_document(AWKWARD)["rows"] == [{"Method": NAME, "MAP": 0.5, "MAP low": 0.25, "MAP high": 0.25}]


def test_every_table_is_plain_json_and_no_header_reads_as_a_formula(tables):
    documents = json.loads(json.dumps([table_document(table) for table in tables.values()], allow_nan=False))
    assert [document["number"] for document in documents] == [1, 2, 3, 4, 5]
    assert all(column[0].isalpha() for table in tables.values() for column in table.columns)


def test_each_table_is_written_in_three_formats(tables, tmp_path):
    write_tables([tables[2]], tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["table2.csv", "table2.md", "table2.tex", "tables.md"]
