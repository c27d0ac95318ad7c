"""Writes a sample of every stored format with the current release: `python tests/formats/write_samples.py FOLDER`.

Run it into a new folder when a format's version rises. A folder that has been released is never written again.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import torch

import caue_ehr
from caue_ehr.config.load import load_config
from caue_ehr.corpus.reader import Corpus
from caue_ehr.jobs.run_folder import write_result
from caue_ehr.recipes.catalog import TrainConfig
from caue_ehr.recipes.preparation import PREPARED, prepare_once
from caue_ehr.recipes.trainers import new_trainer
from caue_ehr.storage.places import LocalPlace
from caue_ehr.training.checkpoints import Checkpoints

VOCABULARY = """id,name,parents
C0,heart disease,
C1,heart failure,C0
C2,atrial fibrillation,C0
C3,lung disease,
C4,asthma,C3
C5,pneumonia,C3
"""
CONDITIONS = ["heart failure", "atrial fibrillation", "asthma", "pneumonia"]
SIGNS = ["swollen ankles", "palpitations", "wheezing", "a wet cough"]
TEMPLATE = (
    "Welcome to the north clinic.\nPlease bring your card to every appointment that you attend.\n"
    "Call the desk if you feel worse at night.\nParking is paid for at the pharmacy window.\n"
)
NEW_NOTES = [
    ["Admitted with asthma and palpitations. No heart failure."],
    [TEMPLATE + "Swollen ankles on day 3.", "Swollen ankles on day 4. Possible pneumonia."],
]
SMALL = ["dimensions=4", "epochs=1", "batch_size=4", "words.size=4"]


def caue(*arguments, cwd):
    subprocess.run([Path(sys.executable).with_name("caue"), *arguments], cwd=cwd, check=True)


def tiny_bert(folder):
    from transformers import BertConfig, BertForMaskedLM, BertTokenizer

    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *dict.fromkeys(" ".join(CONDITIONS + SIGNS).split())]
    sizes = {"hidden_size": 4, "intermediate_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1}
    torch.manual_seed(0)
    config = BertConfig(vocab_size=len(tokens), max_position_embeddings=32, initializer_range=0.5, **sizes)
    BertForMaskedLM(config).save_pretrained(folder)
    BertTokenizer(vocab={token: number for number, token in enumerate(tokens)}).save_pretrained(folder)


def train(corpus, config, work, run):
    work = LocalPlace.at(work)
    prepare_once(corpus, config, work)
    new_trainer((work / PREPARED).local, config, torch.device("cpu")).finish(Checkpoints(work))
    run.mkdir()
    write_result(work, corpus, config, run, None)


def write_samples(work, folder):
    kinds = [(f"{number:03}", number % 4, number % 3) for number in range(12)]
    rows = [f'{id},"{TEMPLATE}Seen for {CONDITIONS[a]}. Has {SIGNS[a]}. Denies {SIGNS[b]}."' for id, a, b in kinds]
    (work / "notes.csv").write_text("\n".join(["patient_id,text", *rows, ""]))
    (work / "labels.csv").write_text("".join(f"{id},{CONDITIONS[a]}\n" for id, a, _ in kinds))
    (work / "terms.csv").write_text(VOCABULARY)
    (work / "fixes.csv").write_text("action,text,meaning\nadd,AF,C2\ncue,nil,negated\n")
    options = ["--input", "notes.csv", "--labels", "labels.csv", "--set", "concepts.vocabulary=terms.csv"]
    options += ["--set", "concepts.corrections=fixes.csv"]
    caue("build", "--source", "notes", *options, "--output", "samples/corpus", cwd=work)
    caue("concepts", "fit", "--vocabulary", "terms.csv", "--output", "samples/normalizer", cwd=work)

    samples, vectors = work / "samples", {}
    tiny_bert(work / "tiny-bert")
    for name in ("pooled", "gru", "bert"):
        recipe = None if name == "pooled" else f"paper-{name}"
        config = load_config(TrainConfig, recipe, [*SMALL, f"bert.model={work / 'tiny-bert'}"])
        train(Corpus(samples / "corpus"), config, work / name, samples / name)
        vectors[name] = caue_ehr.load(samples / name).embed(NEW_NOTES).tolist()
        shutil.copytree(work / name / "prepared", samples / f"{name}-prepared")
    (samples / "expected.json").write_text(json.dumps({"notes": NEW_NOTES, "vectors": vectors}, indent=2) + "\n")

    for path in [*samples.rglob("manifest.json"), *samples.rglob("*.yaml")]:
        path.write_text(path.read_text().replace(str(work), "/data"))
    shutil.copytree(samples, folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_samples(Path(scratch).resolve(), Path(sys.argv[1]))
