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
            # The table of word pieces is used once each way, since each use costs a gradient of its whole size.
            inputs_NTH = self.language_model.get_input_embeddings()(tokens_NT)
            parts = [self._encode(inputs_NTH[send(rows, device)], lengths_N[rows], answers_NT[rows]) for rows in groups]
            first_NH, masked_MH = map(torch.cat, zip(*parts, strict=True))
            order = torch.cat(groups)
            rows_M, places_M = (answers_NT[order] >= 0).nonzero(as_tuple=True)
            wanted_M = send(answers_NT[order[rows_M], places_M], device)
            losses_M = nn.functional.cross_entropy(self._scores(masked_MH), wanted_M, reduction="none").float()
        losses_N = losses_M.new_zeros(len(order)).index_add(0, send(order[rows_M], device), losses_M)
        vectors_ND = self.projection(first_NH.float()[send(order.argsort(), device)])
        return vectors_ND, losses_N, send((answers_NT >= 0).sum(1).float(), device)

    def _encode(self, inputs_NTH: Tensor, lengths_N: Tensor, answers_NT: Tensor) -> tuple[Tensor, Tensor]:
        """The last states of the first tokens, and of the masked ones."""
        device, longest = inputs_NTH.device, int(lengths_N.max())
        rows_M, places_M = (send(part, device) for part in (answers_NT >= 0).nonzero(as_tuple=True))
        attended_NT = send(torch.arange(longest) < lengths_N[:, None], device)
        encoded = self.language_model.base_model(inputs_embeds=inputs_NTH[:, :longest], attention_mask=attended_NT)
        return encoded.last_hidden_state[:, 0], encoded.last_hidden_state[rows_M, places_M]

    def _scores(self, states_MH: Tensor) -> Tensor:
        """Of each word piece. Models name their heads as they like, so these states replace those of an empty input."""

        def replace_states(_module: nn.Module, _inputs: Any, output: Any) -> None:
            output.last_hidden_state = states_MH[None]

        nothing = states_MH.new_zeros(1, 1, self.language_model.get_input_embeddings().embedding_dim)
        with self.language_model.base_model.register_forward_hook(replace_states):
            scores_MV: Tensor = self.language_model(inputs_embeds=nothing).logits[0]
        return scores_MV


def _groups_of_like_length(lengths_N: Tensor) -> list[Tensor]:
    """Rows that are padded together. Concept names of five tokens must not be padded to a snippet's 500."""
    bands_N = (lengths_N.clamp(min=8).log() / torch.tensor(1 / GROUP_SLACK).log()).long()
    return [(bands_N == band).nonzero()[:, 0] for band in bands_N.unique()]
