"""Whether a GPU can be used, and where a network runs when it only embeds."""

import warnings

_reserved: list[str] = []
OCCUPIED = ("out of memory", "busy or unavailable")
"""A device that fails so is another job's for now, and fit for use once that has ended."""


def has_cuda() -> bool:
    """Whether torch runs on each GPU here. Its own answer is yes for a card that it has no kernels for."""
    import torch

    with warnings.catch_warnings(action="ignore"):
        return torch.cuda.is_available() and all(map(_computes, range(torch.cuda.device_count())))


def _computes(device: int) -> bool:
    import torch

    try:
        return bool((torch.ones(1, device=f"cuda:{device}") + 1).item() == 2)
    except RuntimeError as error:
        return any(cause in str(error) for cause in OCCUPIED)


def reserve(device: str) -> None:
    """For a process on a cluster. It may see GPUs that are another job's."""
    _reserved[:] = [device]


def embedding_device() -> str:
    """The reserved device, or else a GPU if this machine has one."""
    return _reserved[0] if _reserved else "cuda" if has_cuda() else "cpu"
