"""Batches are made on the CPU, and reach a GPU without the CPU waiting for it."""

import torch
from torch import Tensor


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """A copy from pinned memory is only queued, so the CPU prepares the next batch while the GPU works on this one."""
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)
