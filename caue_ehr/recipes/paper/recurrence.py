"""The last states of a bidirectional GRU, equal to those of `nn.GRU`.

It is written by hand, backward pass too, because that is six times as fast on a CPU (benchmarks/hand_written.py).
Both directions advance in one batched product. Snippets are aligned at their ends, longest first, so that step t
holds a prefix of the batch and nothing is spent on padding. P counts the tokens of all snippets.
"""

from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn

BLOCK_STEPS = 32
# Backpropagation stops once the gradient has faded to this share of its start, a hundredth of float32's resolution.
FADED = 1e-9


def last_states(gru: nn.GRU, words: nn.Embedding, tokens_BT: Tensor, lengths_B: Tensor) -> Tensor:
    """Shape (B, 2H): the forward state after each snippet's last token, then the backward state after its first."""
    lengths_B, order_B = lengths_B.sort(descending=True, stable=True)
    longest = int(lengths_B[0])
    position_TB = torch.arange(longest)[:, None] - (longest - lengths_B)
    active_TB = position_TB >= 0
    step_P, row_P = active_TB.nonzero(as_tuple=True)
    distinct_U, forward_P = tokens_BT[order_B[row_P], position_TB[active_TB]].unique(return_inverse=True)
    backward_P = torch.searchsorted(distinct_U, tokens_BT[order_B[row_P], longest - 1 - step_P])

    input_2GW, recurrent_2GH, input_bias_2G, state_bias_2G = (
        torch.stack([gru.get_parameter(f"{name}_l0"), gru.get_parameter(f"{name}_l0_reverse")])
        for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    )
    # The gates are new, reset, update and state-new. The input feeds the first three, the state the last three.
    size, pad = gru.hidden_size, nn.functional.pad
    bias = pad(input_bias_2G.roll(size, 1), (0, size)) + pad(state_bias_2G, (size, 0))
    rows_2P = torch.stack([forward_P, backward_P + len(distinct_U)])
    states_2BH: Tensor = _Recurrence.apply(  # type: ignore[no-untyped-call]
        words(distinct_U), input_2GW.roll(size, 1), bias, recurrent_2GH, rows_2P, active_TB.sum(1).tolist()
    )
    return states_2BH.transpose(0, 1).flatten(1)[order_B.argsort()]


def _project(vectors_UW: Tensor, input_2GW: Tensor, bias: Tensor) -> Tensor:
    """Shape (2U, 4H). A word's contribution to the gates does not depend on its place, so each is projected once."""
    projected = bias[:, None].repeat(1, len(vectors_UW), 1)
    for gates, weight_GW in zip(projected, input_2GW, strict=True):
        gates[:, : len(weight_GW)].addmm_(vectors_UW, weight_GW.T)
    return projected.flatten(0, 1)


def _project_back(d_gates: Tensor, rows: Tensor, vectors_UW: Tensor, input_2GW: Tensor) -> tuple[Tensor, ...]:
    """The gradients of `_project`'s arguments, from those of its ascending `rows`. The other rows have none."""
    d_vectors, d_input, d_bias = torch.zeros_like(vectors_UW), [], []
    forward = int((rows < len(vectors_UW)).sum())
    counts = [forward, len(rows) - forward]
    for own, words, weight_GW in zip(
        d_gates.split(counts), (rows % len(vectors_UW)).split(counts), input_2GW, strict=True
    ):
        from_input = own[:, : len(weight_GW)]
        d_vectors.index_add_(0, words, from_input @ weight_GW)
        d_input.append(from_input.T @ vectors_UW[words])
        d_bias.append(own.sum(0))
    return d_vectors, torch.stack(d_input), torch.stack(d_bias)


def _blocks(sizes: list[int]) -> list[tuple[slice, list[int]]]:
    """Runs of steps, small enough for the cache: their rows among the P, and the batch size at each step."""
    starts = [0, *accumulate(sizes)]
    return [
        (slice(starts[step], starts[min(step + BLOCK_STEPS, len(sizes))]), sizes[step : step + BLOCK_STEPS])
        for step in range(0, len(sizes), BLOCK_STEPS)
    ]


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        vectors_UW: Tensor,
        input_2GW: Tensor,
        bias: Tensor,
        recurrent_2GH: Tensor,
        rows_2P: Tensor,
        sizes: list[int],
    ) -> Tensor:
        size = recurrent_2GH.shape[2]
        projected = _project(vectors_UW, input_2GW, bias)
        transposed_2HG = recurrent_2GH.transpose(1, 2).contiguous()
        state = projected.new_zeros(2, 0, size)
        ctx.history = []
        for rows, block_sizes in _blocks(sizes):
            gates = projected.index_select(0, rows_2P[:, rows].flatten()).view(2, -1, 4 * size)
            columns = (*gates.split(size, 2), gates[..., size : 3 * size], gates[..., size:])
            before = []
            for new, reset, update, state_new, sigmoids, from_state in zip(
                *(column.split(block_sizes, 1) for column in columns), strict=True
            ):
                if joining := new.shape[1] - state.shape[1]:
                    state = nn.functional.pad(state, (0, 0, 0, joining))
                before.append(state)
                from_state.add_(torch.bmm(state, transposed_2HG))
                sigmoids.sigmoid_()
                state = torch.lerp(new.addcmul_(reset, state_new).tanh_(), state, update)
            if any(ctx.needs_input_grad):
                ctx.history.append((rows, block_sizes, gates, before))
        ctx.save_for_backward(vectors_UW, input_2GW, recurrent_2GH, rows_2P)
        return state

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        vectors_UW, input_2GW, recurrent_2GH, rows_2P = ctx.saved_tensors
        size = recurrent_2GH.shape[2]
        d_state = gradients[0]
        d_recurrent, reached = torch.zeros_like(recurrent_2GH), []
        faded = FADED * d_state.abs().max()
        while ctx.history:
            rows, block_sizes, gates, states = ctx.history.pop()  # Frees room for this block's gradients.
            before = torch.cat(states, 1)
            new, reset, update, state_new = gates.split(size, 2)
            # Each gate's gradient is the state's gradient times a factor that is known before the loop.
            to_new = (1 - update) * (1 - new * new)
            to_state_new = to_new * reset
            to_reset = to_state_new * state_new * (1 - reset)
            to_update = (before - new) * update * (1 - update)
            d_gates = torch.stack([to_new, to_reset, to_update, to_state_new], 2)
            d_from_state = d_gates.flatten(2)[..., size:]
            steps = zip(*(part.split(block_sizes, 1) for part in (d_gates, d_from_state, update)), strict=True)
            for step_gates, step_from_state, step_update in reversed(list(steps)):
                d_state = d_state[:, : step_gates.shape[1]]
                step_gates.mul_(d_state.unsqueeze(2))
                d_state = (d_state * step_update).baddbmm_(step_from_state, recurrent_2GH)
            d_recurrent.baddbmm_(d_from_state.transpose(1, 2), before)
            reached.append((rows_2P[:, rows].flatten(), d_gates.view(-1, 4 * size)))
            if d_state.abs().max() <= faded:
                break
        ctx.history = None
        distinct = torch.cat([own for own, _ in reached]).unique()
        d_projected = d_state.new_zeros(len(distinct), 4 * size)
        for own, d_own in reached:
            d_projected.index_add_(0, torch.searchsorted(distinct, own), d_own)
        return *_project_back(d_projected, distinct, vectors_UW, input_2GW), d_recurrent, None, None
