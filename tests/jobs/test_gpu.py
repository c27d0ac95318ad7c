"""Run on a machine with a CUDA device: `pytest -m gpu`."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
import yaml

from caue_ehr.config.load import to_mapping
from caue_ehr.storage.embeddings import EMBEDDINGS, read_embeddings

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")]


@pytest.mark.parametrize("encoder", ["pooled", "gru", "bert"])
def test_a_ray_worker_on_each_gpu_learns_what_the_cpu_learns(
    encoder, caue, ward_corpus, small_config, train_here, tmp_path
):
    """With several GPUs this is also the test of NCCL. Dropout differs by device, so the vectors are only alike."""
    config = small_config(encoder, epochs=10)
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(to_mapping(config)))
    options = ["--corpus", ward_corpus.folder, "--output", tmp_path / "run", "--config", tmp_path / "config.yaml"]
    assert "with a GPU" in caue("train", *options, "--set=cluster.gpu=true").stderr
    runs = (tmp_path / "run", train_here(ward_corpus, config))
    on_gpu, on_cpu = (read_embeddings(run / EMBEDDINGS).vectors for run in runs)
    assert np.corrcoef(on_gpu.ravel(), on_cpu.ravel())[0, 1] > 0.8


def test_a_card_that_torch_has_no_kernels_for_is_passed_over(caue, ward_corpus, tmp_path):
    """With these variables the driver loads no compiled kernel and compiles none, as on a card that is too old."""
    old_card = os.environ | {"CUDA_FORCE_PTX_JIT": "1", "CUDA_DISABLE_PTX_JIT": "1"}
    code = "import torch, caue_ehr.recipes.devices as own; print(torch.cuda.is_available(), own.embedding_device())"
    assert subprocess.check_output([sys.executable, "-c", code], env=old_card, text=True).split() == ["True", "cpu"]
    done = caue("train", "--corpus", ward_corpus.folder, "--output", tmp_path / "run", env=old_card)
    assert "only its CPUs count" in done.stderr and "with a GPU" not in done.stderr
