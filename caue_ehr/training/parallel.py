"""Data parallelism, applied to a model from outside.

Each worker encodes its share of a batch. The vectors are then exchanged, and every worker computes the whole loss,
which is cheap. So negatives come from the whole batch, and the tables of patients and concepts get the same update
everywhere without exchanging a row. DDP averages the encoder's gradients. Only dense all-reduce is used, which
both Gloo and NCCL support.
"""

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from caue_ehr.training.steps import Share


def current_share() -> Share:
    return Share(dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else Share()


def parallelize(model: nn.Module, share: Share) -> nn.Module:
    if share.workers == 1:
        return model
    return DistributedDataParallel(model, forward_sync_buffers=False, gradient_as_bucket_view=True)


def gather(local: Tensor, total: int, share: Share) -> Tensor:
    """All workers' rows, with gradients flowing to this worker's alone, scaled up for DDP's average."""
    if share.workers == 1:
        return local
    whole = local.new_zeros(total, *local.shape[1:])
    whole[share.rows] = local.detach()
    dist.all_reduce(whole)
    carrier = torch.zeros_like(whole)
    carrier[share.rows] = (local - local.detach()) * share.workers
    return whole + carrier
