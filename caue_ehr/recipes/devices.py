"""Where a network runs when it only embeds."""

_reserved: list[str] = []


def reserve(device: str) -> None:
    """For a process on a cluster. It may see GPUs that are another job's."""
    _reserved[:] = [device]


def embedding_device() -> str:
    """The reserved device, or else a GPU if this machine has one."""
    import torch

    return _reserved[0] if _reserved else "cuda" if torch.cuda.is_available() else "cpu"
