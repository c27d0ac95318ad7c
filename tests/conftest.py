"""Fixtures that several folders of tests share."""

import os
import random
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager
from itertools import compress
from pathlib import Path

import httpx
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import settings
from playwright.sync_api import expect, sync_playwright

from caue_ehr.concepts.annotate import annotate_with_facts
from caue_ehr.concepts.tagger import Tagger
from caue_ehr.config.build import BuildConfig
from caue_ehr.config.load import load_config, with_values
from caue_ehr.config.text import TextConfig
from caue_ehr.corpus import schema
from caue_ehr.corpus.manifest import CorpusManifest, FactCounts
from caue_ehr.corpus.reader import Corpus
from caue_ehr.etl.description import write_concepts
from caue_ehr.etl.local_build import build_here
from caue_ehr.ingest.memory_notes import memory_rows
from caue_ehr.ingest.values import TIME
from caue_ehr.privacy import turn_off_telemetry
from caue_ehr.recipes.catalog import TrainConfig
from caue_ehr.storage.fingerprints import fingerprint

turn_off_telemetry()
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
LONG_FIXTURES = {"caue", "spark", "processes", "explorer", "visit", "browser", "train_here", "tiny_bert", "open_data"}
LONG_FIXTURES |= {"build", "write_corpus"}
WHOLE_JOBS = {"embed", "evaluate", "formats", "jobs", "recipes", "search", "tracking", "training"}
WHOLE_JOBS |= {"test_damage.py", "test_docs.py", "test_upgrade.py"}
SERVERS = re.compile(r"spark-submit|java|gcs_server|raylet|node|chrom\w*|caue|ray|mlflow(?:\.db)?|python[\d.]*")


@pytest.fixture(scope="session", autouse=True)
def caue_home(tmp_path_factory):
    """One home, and so one MLflow store, for the whole test run."""
    folder = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CAUE_HOME", str(folder))
        patch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        patch.delenv("RAY_ADDRESS", raising=False)
        yield folder


@pytest.fixture(scope="session")
def open_data():
    """The public data sets, which are not part of the project."""
    folder = Path(os.environ.get("CAUE_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public data sets are absent; set CAUE_TEST_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def caue(caue_home):
    """Runs the installed command in its own process, and checks its exit status."""

    def run(*arguments, status=0, **options):
        done = subprocess.run([BIN / "caue", *map(str, arguments)], capture_output=True, text=True, **options)
        assert done.returncode == status, done.stderr[-4000:]
        return done

    return run


@pytest.fixture(scope="session")
def demo_corpus(caue, tmp_path_factory):
    """The folder of a synthetic corpus of about 300 patients, built by Spark."""
    folder = tmp_path_factory.mktemp("demo") / "corpus"
    caue("build", "--output", folder, "--set", "demo.patients=300")
    return folder


@pytest.fixture(scope="session")
def demo_run(caue, demo_corpus, tmp_path_factory):
    """The folder of the default recipe, trained on that corpus through Ray."""
    folder = tmp_path_factory.mktemp("demo") / "run"
    caue("train", "--corpus", demo_corpus, "--output", folder)
    return folder


@pytest.fixture(scope="session")
def build(caue_home, tmp_path_factory):
    """Builds a corpus of a table of notes in this process."""

    def build(frame, megabytes=0.0003):
        folder, config = tmp_path_factory.mktemp("corpus"), BuildConfig(shard_megabytes=megabytes)
        rows = memory_rows(frame := pd.DataFrame(frame), config)
        if "birth" in frame:  # As OMOP and FHIR give it
            rows = rows.set_column(rows.column_names.index("birth"), "birth", pa.array(frame["birth"]).cast(TIME))
        build_here(rows, "notes", config, folder)
        return folder

    return build


@pytest.fixture(scope="session")
def write_corpus(caue_home, tmp_path_factory):
    """Writes a corpus of {patient_id: [texts]} in this process, for tests of what reads one."""

    def write(notes, subjects=None, labels=None, shards=2, tagger=None):
        folder, tagger = tmp_path_factory.mktemp("corpus"), tagger or Tagger.compile()
        patients = [
            {
                "patient_id": patient,
                "source_id": patient,
                "subject_id": (subjects or {}).get(patient, patient),
                "labels": (labels or {}).get(patient, []),
                "note_count": len(notes[patient]),
                "shard": number % shards,
            }
            for number, patient in enumerate(notes)
        ]
        tables, found = (
            {"patients": pa.Table.from_pylist(patients, schema.PATIENTS)},
            {"concept": Counter(), "fact": Counter(), "named": Counter()},
        )
        for shard in range(min(shards, len(notes))):
            rows = [
                {"note_id": f"{patient}-{index}", "patient_id": patient, "note_index": index, "text": text}
                for patient in list(notes)[shard::shards]
                for index, text in enumerate(notes[patient])
            ]
            annotated = annotate_with_facts(pa.Table.from_pylist(rows, schema.RAW_NOTES), TextConfig(), tagger)
            tables |= {f"{name}/shard={shard}": table for name, table in annotated._asdict().items()}
            found["concept"].update(annotated.mentions["concept_id"].to_pylist())
            found["fact"].update(annotated.facts["concept_id"].to_pylist())
        write_concepts(found, tagger, folder)
        for name, table in tables.items():
            (folder / name).mkdir(parents=True)
            pq.write_table(table, folder / name / "part.parquet")
        tagger.save(folder / "tagger")
        content, facts = fingerprint([notes, subjects, labels]), FactCounts(found["fact"].total())
        CorpusManifest(fingerprint=content, source="notes", synthetic=True, facts=facts).write(folder)
        return Corpus(folder)

    return write


CONDITIONS = {
    "heart": "heart failure,atrial fibrillation,furosemide,orthopnea,edema,digoxin,palpitations,echocardiogram",
    "lung": "asthma,wheezing,albuterol,cough,pneumonia,sputum,bronchitis,inhaler",
    "kidney": "chronic kidney disease,proteinuria,dialysis,hematuria,nephritis,oliguria,uremia,fistula",
    "brain": "epilepsy,migraine,levetiracetam,aphasia,tremor,dementia,vertigo,aura",
}
FILLER = "morning ward visit family walked slept reviewed nurse quiet stable plan meal chair clinic home team"


@pytest.fixture(scope="session")
def ward_notes():
    """64 patients of four kinds, each with one note that no other has. An id starts with its patient's kind."""
    rng = random.Random(0)

    def sentence(kind):
        words = [*rng.sample(FILLER.split(), 2), rng.choice(CONDITIONS[kind].split(",")), rng.choice(FILLER.split())]
        return " ".join(words).capitalize() + "."

    return {f"{kind}{n}": [" ".join(sentence(kind) for _ in range(6))] for kind in CONDITIONS for n in range(16)}


@pytest.fixture(scope="session")
def ward_corpus(write_corpus, ward_notes):
    return write_corpus(ward_notes, labels={patient: [patient.rstrip("0123456789")] for patient in ward_notes})


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    """The folder of an untrained one-layer BERT that knows the words of `ward_notes`, and has no dropout."""
    import torch
    from transformers import BertConfig, BertForMaskedLM, BertTokenizer

    words = sorted({*FILLER.split(), *" ".join(CONDITIONS.values()).replace(",", " ").split(), "."})
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words, "##s"]
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    dropout = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
    config = BertConfig(vocab_size=len(tokens), max_position_embeddings=26, initializer_range=0.1, **sizes, **dropout)
    folder = tmp_path_factory.mktemp("bert")
    torch.manual_seed(0)
    BertForMaskedLM(config).save_pretrained(folder)
    BertTokenizer(vocab={token: number for number, token in enumerate(tokens)}).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def small_config(request):
    """A recipe by its encoder's name, shrunk to `ward_corpus`, with changes under dotted keys."""

    def config(encoder, **changes):
        small = {"dimensions": 16, "batch_size": 16, "epochs": 2, "words.size": 12}
        if encoder == "pooled":
            return with_values(TrainConfig(), small | changes)
        if encoder == "bert":
            small["bert.model"] = str(request.getfixturevalue("tiny_bert"))
        return with_values(load_config(TrainConfig, f"paper-{encoder}"), small | {"learning_rate": 0.01} | changes)

    return config


@pytest.fixture(scope="session")
def train_here(tmp_path_factory):
    """Trains in this process, without Ray, and returns a folder with the model, its tagger and the embeddings."""
    import torch

    from caue_ehr.embed.finishing import write_run
    from caue_ehr.recipes.preparation import prepare
    from caue_ehr.recipes.trainers import new_trainer

    def train(corpus, config):
        work, run = tmp_path_factory.mktemp("work"), tmp_path_factory.mktemp("run")
        prepare(corpus, config, work / "prepared")
        trainer = new_trainer(work / "prepared", config, torch.device("cpu"))
        trainer.finish()
        write_run(work / "prepared", trainer.model.weights(), corpus, config, run)
        return run

    return train


@pytest.fixture(scope="session")
def explorer(caue_home):
    """Runs `caue explore` for a block, and gives its address. It must end cleanly, having logged nothing."""

    @contextmanager
    def explorer(run, *options, **started):
        command = ["caue", "explore", *["--model", run] * bool(run), "--port", "0", *options]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **started) as process:
            try:
                yield httpx.URL(process.stdout.readline().split()[1])
            finally:
                process.send_signal(signal.SIGINT)
                assert (process.communicate()[1], process.returncode) == ("", 0)

    return explorer


@pytest.fixture(scope="module")
def visit():
    """Opens a page for a block. By its end the page must have asked no other host and had no script error."""
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=60_000)

    @contextmanager
    def visit(url, width=1400, **options):
        with browser.new_page(viewport={"width": width, "height": 850 if width > 400 else 700}, **options) as page:
            page.set_default_timeout(60_000)
            hosts, errors = set(), []
            page.on("request", lambda request: hosts.add(httpx.URL(request.url.removeprefix("blob:")).netloc))
            page.on("pageerror", lambda error: errors.append(error))
            page.on("console", lambda message: "Content Security" in message.text and errors.append(message.text))
            page.goto(str(url))
            yield page
            assert (hosts, errors) == ({url.netloc}, [])

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield visit


def pytest_addoption(parser):
    parser.addoption("--unit", action="store_true", help="Only the quick tests, which start no Spark, Ray or browser.")


def pytest_ignore_collect(collection_path, config):
    return (config.getoption("unit") and collection_path.name in WHOLE_JOBS) or None


def pytest_collection_modifyitems(config, items):
    """Under --unit, leave out the tests whose fixtures make them long, and skip any other that starts a server."""
    if config.getoption("unit"):
        is_long = [bool(item.get_closest_marker("slow") or LONG_FIXTURES & set(item.fixturenames)) for item in items]
        config.hook.pytest_deselected(items=list(compress(items, is_long)))
        items[:] = [item for item, own in zip(items, is_long, strict=True) if not own]
        sys.addaudithook(skip_at_a_server)


def skip_at_a_server(event, arguments):
    """Python calls this before it starts any program or opens a database, so no test needs a mark."""
    if event in ("subprocess.Popen", "sqlite3.connect") and SERVERS.fullmatch(Path(os.fsdecode(arguments[0])).name):
        pytest.skip("starts Spark, Ray, MLflow, a browser or another Python; `make test` runs it")
