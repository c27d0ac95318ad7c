"""What one training process needs from Ray: its device, and the group that it shares with the other ranks."""

import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

import ray
import torch
import torch.distributed as dist

from caue_ehr.recipes.devices import reserve

Address = tuple[str, int]

TIMEOUT = timedelta(minutes=30)


def own_device() -> torch.device:
    """The GPU that Ray gave this process, or else the CPU. From now on it embeds there too."""
    device = torch.device("cpu")
    if gpus := ray.get_gpu_ids():
        device = torch.device("cuda", os.environ["CUDA_VISIBLE_DEVICES"].split(",").index(str(gpus[0])))
        torch.cuda.set_device(device)
    reserve(str(device))
    return device


@contextmanager
def process_group(
    rank: int, size: int, device: torch.device, share: Callable[[Address | None], Address]
) -> Iterator[None]:
    """Join torch.distributed's default group. `share` takes rank 0's address to the others, who pass it None.

    The rendezvous of torch, and so of Ray's TorchTrainer, listens on every interface and asks for no token. This
    one listens on the node's own address, which on a local cluster is loopback.
    """
    if size == 1:
        yield
        return
    if rank == 0:
        host = ray.util.get_node_ip_address()
        listener = socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        host, port = share((host, listener.getsockname()[1]))
        store = dist.TCPStore(host, port, size, is_master=True, timeout=TIMEOUT, master_listen_fd=listener.detach())
    else:
        store = dist.TCPStore(*share(None), size, timeout=TIMEOUT)
    backend = "nccl" if device.type == "cuda" else "gloo"
    dist.init_process_group(backend, store=store, rank=rank, world_size=size, timeout=TIMEOUT)
    try:
        yield
    finally:
        dist.destroy_process_group()
