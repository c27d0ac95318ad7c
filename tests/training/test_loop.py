import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.distributed as dist

from caue_ehr.config.load import with_values
from caue_ehr.errors import CaueError
from caue_ehr.recipes.preparation import prepare
from caue_ehr.recipes.trainers import new_trainer
from caue_ehr.storage.embeddings import read_embeddings
from caue_ehr.training.checkpoints import Checkpoint

CPU = torch.device("cpu")
ENCODERS = ["pooled", "gru", "bert"]


@pytest.fixture(scope="module")
def starts(ward_corpus, small_config, tmp_path_factory):
    """Each recipe's prepared folder and settings."""
    found = {encoder: (tmp_path_factory.mktemp(encoder), small_config(encoder)) for encoder in ENCODERS}
    for folder, config in found.values():
        prepare(ward_corpus, config, folder)
    return found


def first_batch(start, **changes):
    trainer = new_trainer(start[0], with_values(start[1], changes), CPU)
    batch = next(trainer.batches.epoch(0)[1])
    return batch, {name: loss.item() for name, loss in trainer.losses(batch).items()}


def same_kind_share(run):
    embeddings = read_embeddings(run / "embeddings.parquet")
    vectors = embeddings.vectors / np.linalg.norm(embeddings.vectors, axis=1, keepdims=True)
    kinds = np.array([patient[:4] for patient in embeddings.patient_ids])
    return (kinds[np.argsort(-vectors @ vectors.T)[:, 1:6]] == kinds[:, None]).mean()


@pytest.mark.parametrize(("encoder", "epochs"), [("pooled", 2), ("gru", 20), ("bert", 20)])
def test_neighbours_are_of_a_patients_kind_far_above_the_chance_of_a_quarter(
    ward_corpus, small_config, train_here, encoder, epochs
):
    assert same_kind_share(train_here(ward_corpus, small_config(encoder, epochs=epochs))) > 0.7


@pytest.mark.parametrize("encoder", ENCODERS)
def test_a_seed_repeats_a_run_and_another_does_not(ward_corpus, small_config, train_here, encoder):
    runs = [train_here(ward_corpus, small_config(encoder, seed=seed)) for seed in (3, 3, 4)]
    first, again, other = (read_embeddings(run / "embeddings.parquet") for run in runs)
    np.testing.assert_array_equal(again.vectors, first.vectors)
    assert again.model_fingerprint == first.model_fingerprint != other.model_fingerprint


@pytest.mark.parametrize("encoder", ENCODERS)
def test_a_resumed_run_equals_an_undisturbed_one(starts, tmp_path, encoder):
    undisturbed, resumed = new_trainer(*starts[encoder], CPU), new_trainer(*starts[encoder], CPU)
    undisturbed.run_epoch()
    undisturbed.checkpoint().save(tmp_path)
    resumed.restore(Checkpoint.load(tmp_path))
    assert resumed.run_epoch()["loss"] == undisturbed.run_epoch()["loss"]
    torch.testing.assert_close(resumed.model.state_dict(), undisturbed.model.state_dict(), atol=0, rtol=0)


def gradients_and_weights(start):
    """The gradients of a first batch, which the optimizers would rescale, and the weights after an epoch."""
    trainer = new_trainer(*start, CPU)
    trainer.losses(next(trainer.batches.epoch(0)[1]))["loss"].backward()
    gradients = [weight.grad.clone() for weight in trainer.model.parameters()]
    gradients += [table.table.touched[1].grad.clone() for table in trainer.optimizers.tables]
    trainer.model.zero_grad()
    loss = trainer.run_epoch()["loss"]
    # A key's bias shifts all scores alike. Its gradient is rounding noise, which Adam scales up to a full step.
    return gradients, loss, {name: w for name, w in trainer.model.state_dict().items() if "key.bias" not in name}


WORKER = """
import runpy, sys, torch, torch.distributed as dist
tests, folder, rank = sys.argv[1:]
work = runpy.run_path(tests)["gradients_and_weights"]
starts = torch.load(f"{folder}/starts", weights_only=False)
dist.init_process_group("gloo", init_method=f"file://{folder}/group", rank=int(rank), world_size=2)
torch.save({name: work(start) for name, start in starts.items()}, f"{folder}/{rank}")
dist.destroy_process_group()
"""


@pytest.mark.slow
@pytest.mark.skipif(not dist.is_gloo_available(), reason="torch was built without Gloo")
def test_two_workers_compute_the_same_update_as_one(starts, tmp_path, monkeypatch):
    uneven = {
        name: (folder, replace(config, batch_size=21, learning_rate=1e-3)) for name, (folder, config) in starts.items()
    }
    torch.save(uneven, tmp_path / "starts")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    workers = [subprocess.Popen([sys.executable, "-c", WORKER, __file__, tmp_path, rank]) for rank in "01"]
    try:
        assert [worker.wait(600) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()

    first, second = (torch.load(tmp_path / rank) for rank in "01")
    torch.testing.assert_close(second, first, atol=0, rtol=0)
    for name, start in uneven.items():
        gradients, loss, weights = gradients_and_weights(start)
        torch.testing.assert_close(first[name][0], gradients, atol=1e-6, rtol=1e-4)
        assert first[name][1] == pytest.approx(loss, rel=1e-5)
        torch.testing.assert_close(first[name][2], weights, atol=1e-4, rtol=0)


@pytest.mark.parametrize("encoder", ENCODERS)
def test_lambda_moves_weight_from_the_document_task_to_the_concept_task(starts, encoder):
    usual, heavy = (first_batch(starts[encoder], concept_weight=weight)[1] for weight in (0.3, 0.8))
    assert usual["loss_concept"] != pytest.approx(usual["loss_document"])
    assert heavy["loss"] - usual["loss"] == pytest.approx(
        0.5 * (usual["loss_concept"] - usual["loss_document"]), abs=1e-5
    )


def test_alpha_adds_the_masked_word_loss(starts):
    without, usual = (first_batch(starts["bert"], mask_weight=weight)[1] for weight in (0, 0.03))
    assert usual["loss_masked"] > 1
    assert usual["loss"] - without["loss"] == pytest.approx(0.03 * usual["loss_masked"], abs=1e-5)


@pytest.mark.parametrize("encoder", ["gru", "bert"])
def test_without_concepts_the_loss_is_the_document_task_alone(starts, encoder):
    usual, without = (first_batch(starts[encoder], concept_weight=weight, mask_weight=0)[1] for weight in (0.3, 0))
    assert without["loss"] == pytest.approx(usual["loss_document"])


@pytest.mark.parametrize("encoder", ["gru", "bert"])
def test_counterfactuals_add_two_snippets_and_a_corrupted_copy_to_one_negative(starts, encoder):
    changes = {"concept_weight": 0, "snippets.corrupted_share": 1}
    (on, on_losses), (off, off_losses) = (
        first_batch(starts[encoder], counterfactuals=ct, **changes) for ct in (True, False)
    )
    assert (on.rows, off.rows) == (2 * on.snippets, off.snippets)
    assert (on.targets.negatives_BK >= 0).sum(1).unique().tolist() == [4]
    assert (off.targets.negatives_BK >= 0).sum(1).unique().tolist() == [1]
    # Untrained scores are near 0, where each item to accept or reject costs log 2.
    assert on_losses["loss_document"] == pytest.approx(5 * np.log(2), rel=0.1)
    assert off_losses["loss_document"] == pytest.approx(2 * np.log(2), rel=0.1)


def test_a_loss_that_is_not_finite_stops_the_run(starts):
    folder, config = starts["gru"]
    with pytest.raises(CaueError, match=r"not finite by step \d+ of epoch 1\. Lower learning_rate, which is 1e\+30"):
        new_trainer(folder, replace(config, learning_rate=1e30), CPU).run_epoch()


BARE_HOST = """
import sys
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name in sys.argv[1:] else find(name, *rest)
import caue_ehr.recipes.trainers
import caue_ehr.recipes.pooled.pooled_batches, caue_ehr.recipes.pooled.pooled_model
import caue_ehr.recipes.paper.snippet_batches, caue_ehr.recipes.paper.gru, caue_ehr.recipes.paper.bert
"""


def test_the_loop_imports_nothing_that_a_bare_gpu_host_lacks():
    lacking = ["scipy", "sklearn", "pydantic", "yaml", "safetensors", "gensim", "pandas", "ray", "mlflow", "pyspark"]
    done = subprocess.run([sys.executable, "-c", BARE_HOST, *lacking], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
@pytest.mark.parametrize("encoder", ENCODERS)
def test_a_gpu_gives_the_cpus_loss(starts, encoder):
    on_cpu, on_gpu = (new_trainer(*starts[encoder], torch.device(name)).run_epoch()["loss"] for name in ("cpu", "cuda"))
    assert on_gpu == pytest.approx(on_cpu, rel=0.05)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
@pytest.mark.parametrize("encoder", ["pooled", "gru"])
def test_a_step_never_waits_for_the_gpu(starts, encoder):
    """Not BERT, because transformers reads the attention mask back."""
    trainer = new_trainer(*starts[encoder], torch.device("cuda"))
    trainer.run_epoch()  # The first steps also set up cuDNN and the optimizer's state.
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = trainer.losses(next(trainer.batches.epoch(1)[1]))["loss"]
        loss.backward()
        trainer.optimizers.step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()
