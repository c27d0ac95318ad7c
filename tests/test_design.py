"""What docs/architecture.md promises of the code's shape, beyond the import contracts."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

import caue_ehr
from caue_ehr.concepts import tagger
from caue_ehr.concepts.tagger import Tagger
from caue_ehr.concepts.wordlists import builtin_tables
from caue_ehr.config.build import BuildConfig
from caue_ehr.config.concepts import ConceptsConfig
from caue_ehr.config.load import load_config
from caue_ehr.embed.note_files import read_notes
from caue_ehr.storage.run_manifest import RunManifest

PACKAGE = Path(caue_ehr.__file__).parent
SOURCES = {path.relative_to(PACKAGE).as_posix(): path.read_text("utf-8") for path in PACKAGE.rglob("*.py")}


def files_with(pattern):
    return sorted(name for name, text in SOURCES.items() if re.search(pattern, text))


def modules_after(code, **options):
    done = subprocess.run(
        [sys.executable, "-c", f"{code}\nimport sys; print(*sys.modules)"], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.mark.slow
def test_a_recipe_is_added_by_its_own_code_and_one_line(caue, ward_corpus, tmp_path):
    catalog = shutil.copytree(PACKAGE, tmp_path / "caue_ehr") / "recipes" / "catalog.py"
    line = '    "mean": resolve_name("mean_recipe:MeanRecipe"),\n'
    catalog.write_text(catalog.read_text().replace('    "gru":', f'{line}    "gru":'))
    shutil.copy(Path(__file__).parent / "recipes" / "mean_recipe.py", tmp_path)
    options = {"env": os.environ | {"PYTHONPATH": str(tmp_path)}, "cwd": tmp_path}
    settings = ["encoder=mean", "sharpness=4", "dimensions=8", "batch_size=16", "epochs=30", "learning_rate=0.05"]

    done = caue(
        "train",
        "--corpus",
        ward_corpus.folder,
        "--output=run",
        "--json",
        *(f"--set={own}" for own in settings),
        **options,
    )
    run = json.loads(done.stdout)
    assert run["config"]["sharpness"] == 4
    assert run["history"][-1]["loss_halves"] < 0.7 * run["history"][0]["loss_halves"]
    found = json.loads(
        caue("similar", "--model=run", "--query=asthma wheezing cough", "-k5", "--json", **options).stdout
    )
    assert [match["patient_id"][:4] for match in found["matches"]].count("lung") >= 4


def test_only_the_catalog_tells_recipes_apart():
    assert files_with(r"\.encoder (==|!=|in) ") == ["recipes/catalog.py"]


def test_embedding_and_searching_load_no_training_code(demo_run):
    run = repr(str(demo_run))
    loaded = modules_after(
        f"import caue_ehr\ncaue_ehr.load({run}).embed(['Cough.'])\ncaue_ehr.load_index({run}).similar(text='cough')"
    )
    assert "caue_ehr.recipes.pooled.pooling" in loaded
    assert not [name for name in loaded if re.match(r"caue_ehr\.training|caue_ehr.*(batches|preparation)|torch$", name)]


def test_training_one_recipe_loads_only_the_entry_and_settings_of_another(ward_corpus, tmp_path):
    code = f"""
import pathlib, torch
import caue_ehr.jobs.train_job as job
from caue_ehr.recipes.trainers import new_trainer
from caue_ehr.storage.places import LocalPlace
from caue_ehr.training.checkpoints import Checkpoints
def fit(work, config, run_id):
    new_trainer((work / "prepared").local, config, torch.device("cpu")).finish(Checkpoints(work))
output = job.FolderOutput(LocalPlace({str(tmp_path / "run")!r}), job.RunManifest)
job.train_run(job.Corpus({str(ward_corpus.folder)!r}), output, job.TrainConfig(dimensions=8), fit)
"""
    others = {
        name.rpartition(".")[2]
        for name in modules_after(code)
        if re.match(r"caue_ehr\.recipes\.(paper|baselines)\.", name)
    }
    assert others == {"paper_recipes", "paper_settings"}


def test_manifests_are_read_by_typed_fields():
    assert files_with(r"manifest(\[|\.get\()") == []


def test_only_storage_moves_results_into_place_or_locks_them():
    assert files_with(r"\.partial\"|\.rename\(|\.move_to\(") == [
        "etl/hadoop.py",
        "storage/outputs.py",
        "storage/overlap.py",
    ]


def test_one_loop_runs_epochs_and_one_module_lays_out_checkpoints():
    assert files_with(r"run_epoch\(") == ["training/loop.py"]
    assert files_with(r"\.backward\(\)") == [
        "concepts/normalizer/ranker.py",
        "concepts/normalizer/word_encoder.py",
        "concepts/status/training.py",
        "training/loop.py",
    ]
    assert files_with(r'"checkpoint-|Checkpoint\.from_directory') == ["training/checkpoints.py"]


def test_one_file_says_what_a_status_means():
    assert files_with(r"\(\w*Enum\):[^(]*\bHISTORICAL = ") == ["concepts/facts/fact_status.py"]
    assert files_with(r"_one_cue_sets_both|\bASKED\b.* = \{") == ["concepts/facts/fact_status.py"]


def test_criteria_vectors_and_search_agree_on_who_had_it(write_corpus, ward_notes, small_config, train_here):
    had = ["Has gout.", "History of gout.", "Gout has resolved."]
    others = ["No gout.", "No history of gout.", "His father had gout.", "No family history of gout.", "Call if gout."]
    corpus = write_corpus(ward_notes | {note: [note] for note in had + others})
    assert set(caue_ehr.cohort(corpus.folder, "gout").patient_ids) == set(had)

    run = train_here(corpus, small_config("pooled"))
    fingerprint = caue_ehr.load(run).fingerprint
    RunManifest(name="caue", corpus=corpus.record, config={}, model_fingerprint=fingerprint).write(run)
    matches = caue_ehr.load_index(run).similar(text="gout", k=1000, reasons=0).matches
    assert {match.patient_id for match in matches if match.score > match.similarity} == set(had)
    assert {match.patient_id for match in matches if match.similarity > 0.8} == set(had)


def test_search_and_criteria_share_one_lookup_and_one_hierarchy():
    walking = files_with(r"\.with_(ancestors|broader|descendants)\(|KindTree\(")
    assert [name for name in walking if not name.startswith("concepts/")] == [
        "criteria/hierarchy.py",
        "criteria/term_lookup.py",
    ]
    assert files_with(r"TermLookup(\.of)?\(") == ["criteria/questions.py", "search/few_words.py"]


def test_each_files_name_is_used_once():
    names = Counter(Path(name).name for name in SOURCES)
    assert [name for name, uses in names.items() if uses > 1] == ["__init__.py"]


def test_each_class_name_is_used_once():
    nodes = (node for text in SOURCES.values() for node in ast.walk(ast.parse(text)))
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, uses in names.items() if uses > 1] == []


def test_temporary_folders_are_made_in_one_place():
    """Spark's is within that place."""
    assert files_with(r"TemporaryDirectory|mkdtemp|NamedTemporaryFile") == ["etl/session.py", "storage/scratch.py"]


def test_one_setting_names_an_encoding():
    assert files_with(r"(?m)^    encoding: str\b.*[^,]$") == [
        "config/base.py",
        "ingest/headers.py",
        "ingest/rtf_text.py",
    ]


@pytest.mark.parametrize("beside", ["cp1252", "utf-8"])
def test_one_encoding_covers_the_notes_and_the_files_beside_them(tmp_path, beside):
    (tmp_path / "notes.csv").write_text("patient_id,text\n1,Has Ménière disease and rosé rash.\n", "cp1252")
    (tmp_path / "terms.tsv").write_text("D1\tMénière disease\nD2\tExanthem\n", beside)
    (tmp_path / "own.csv").write_text("action,text,meaning\nadd,rosé rash,D2\n", beside)
    files = [f"concepts.vocabulary={tmp_path / 'terms.tsv'}", f"concepts.corrections={tmp_path / 'own.csv'}"]
    config = load_config(BuildConfig, None, ["encoding=cp1252", *files])
    mentions_in = Tagger.compile(config.concepts, config.encoding).tag
    (text,) = read_notes(tmp_path / "notes.csv", config).notes["text"].to_pylist()
    assert [mention.name for mention in mentions_in(text)] == ["Ménière disease", "Exanthem"]


def test_one_reader_turns_words_into_amounts():
    assert files_with(r"\bthirteen\b|\(\?:less\|lower") == ["concepts/facts/numerals.py"]
    assert "re.compile" not in SOURCES["concepts/tagging/lab_findings.py"]


def test_a_measure_and_a_unit_are_each_added_by_a_row(tmp_path, monkeypatch):
    (tmp_path / "terms.tsv").write_text("T1\tZorvex\n")
    vocabulary = Tagger.compile(ConceptsConfig(vocabulary=str(tmp_path / "terms.tsv"))).vocabulary

    def read():
        return [(fact.low, fact.unit) for fact in Tagger.of(vocabulary).read("Zvx was 12 millis/L.").facts]

    before, tables = read(), builtin_tables()
    measures, units = f"{tables.measures}Zorvex; zvx; ; ; mg/L 0 0\n", f"{tables.units}mg; millis\n"
    monkeypatch.setattr(tagger, "builtin_tables", lambda: replace(tables, measures=measures, units=units))
    assert (before, read()) == ([], [(12, "mg/L")])


def test_a_source_is_one_record_for_spark_and_for_this_process(tmp_path):
    assert files_with(r"\bSOURCES\b") == ["etl/sources/exports.py", "ingest/export_sources.py", "ingest/local_notes.py"]
    (tmp_path / "note.csv").write_text("note_id,person_id,note_date,note_text\n1,7,2020-01-01,Has gout.\n")
    (tmp_path / "person.csv").write_text("person_id,gender_concept_id,year_of_birth\n7,8532,1950\n")
    (birth,) = read_notes(tmp_path, BuildConfig()).notes["birth"].to_pylist()
    assert birth.year == 1950
