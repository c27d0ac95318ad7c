"""Models to arrays and back."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray
from torch import nn

from caue_ehr.config.train import TrainConfig
from caue_ehr.model.bert import SnippetBert
from caue_ehr.model.gru import SnippetGRU
from caue_ehr.model.paper import PaperModel
from caue_ehr.model.pooled import PooledModel
from caue_ehr.model.pretrained import empty_bert

Arrays = dict[str, NDArray[Any]]
Model = PaperModel | PooledModel


def weights_of(model: nn.Module) -> Arrays:
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in model.state_dict().items()}


def load_weights(model: nn.Module, arrays: Mapping[str, NDArray[Any]]) -> None:
    model.load_state_dict({name: torch.from_numpy(arrays[name]) for name in model.state_dict()})


def build_model(config: TrainConfig, arrays: Mapping[str, NDArray[Any]], folder: Path) -> Model:
    """`folder` is the model's, where BERT's architecture is described."""

    def table(name: str) -> torch.Tensor:
        return torch.empty(arrays[name].shape)

    model: Model
    if config.encoder == "pooled":
        model = PooledModel(table("features"), config.pooling.temperature)
    elif config.encoder == "gru":
        gru = SnippetGRU(table("encoder.words.weight"), config.dimensions)
        model = PaperModel(gru, table("patients.vectors"), table("concepts.vectors"))
    else:
        bert = SnippetBert(empty_bert(folder / "bert"), config.dimensions, config.bert.mixed_precision)
        model = PaperModel(bert, table("patients.vectors"), None)
    load_weights(model, arrays)
    return model
