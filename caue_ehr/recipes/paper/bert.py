"""CAUE-BERT's encoder of snippets and concept names."""

from typing import Any

import torch
from torch import Tensor, nn

from caue_ehr.training.transfer import send

GROUP_SLACK = 0.75


class SnippetBert(nn.Module):
    """The first token's last state, projected. `language_model` is any Hugging Face model for masked words."""

    def __init__(self, language_model: Any, dimensions: int, mixed_precision: bool | None = None) -> None:
        super().__init__()
        self.language_model = language_model
        self.projection = nn.Linear(language_model.config.hidden_size, dimensions)
        self.mixed_precision = mixed_precision

    def forward(self, tokens_NT: Tensor, lengths_N: Tensor, answers_NT: Tensor | None = None) -> tuple[Tensor, ...]:
        """For each sequence: its vector, the summed loss of its masked words, and their count."""
        answers_NT = torch.full(tokens_NT.shape, -1) if answers_NT is None else answers_NT
        groups, device = _groups_of_like_length(lengths_N), tokens_NT.device
        mixed = self.mixed_precision
        if mixed is None:
            mixed = tokens_NT.is_cuda and torch.cuda.is_bf16_supported(including_emulation=False)
        with torch.autocast(device.type, torch.bfloat16, enabled=mixed):
            parts = [self._encode(tokens_NT[send(rows, device)], lengths_N[rows], answers_NT[rows]) for rows in groups]
        order = send(torch.cat(groups).argsort(), device)
        first_NH, losses_N = (torch.cat(column).float()[order] for column in zip(*parts, strict=True))
        return self.projection(first_NH), losses_N, send((answers_NT >= 0).sum(1).float(), device)

    def _encode(self, tokens_NT: Tensor, lengths_N: Tensor, answers_NT: Tensor) -> tuple[Tensor, Tensor]:
        device, longest = tokens_NT.device, int(lengths_N.max())
        masked_NT = answers_NT >= 0
        rows_M, places_M = (send(part, device) for part in masked_NT.nonzero(as_tuple=True))
        first: list[Tensor] = []

        def keep_masked_places(_module: nn.Module, _inputs: Any, output: Any) -> None:
            # Scoring the whole vocabulary at every place would cost more than a small encoder does.
            first.append(output.last_hidden_state[:, 0])
            output.last_hidden_state = output.last_hidden_state[rows_M, places_M][None]

        attended_NT = send(torch.arange(longest) < lengths_N[:, None], device)
        with self.language_model.base_model.register_forward_hook(keep_masked_places):
            scores_MV = self.language_model(input_ids=tokens_NT[:, :longest], attention_mask=attended_NT).logits[0]
        losses_M = nn.functional.cross_entropy(scores_MV, send(answers_NT[masked_NT], device), reduction="none")
        return first[0], losses_M.new_zeros(len(tokens_NT)).index_add(0, rows_M, losses_M)


def _groups_of_like_length(lengths_N: Tensor) -> list[Tensor]:
    """Rows that are padded together. Concept names of five tokens must not be padded to a snippet's 500."""
    bands_N = (lengths_N.clamp(min=8).log() / torch.tensor(1 / GROUP_SLACK).log()).long()
    return [(bands_N == band).nonzero()[:, 0] for band in bands_N.unique()]
