"""The model that MLflow serves. MLflow stores this file beside the weights, in place of a pickle."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext

import caue_ehr


class ServedEmbedder(PythonModel):
    """One row of `text` per patient in, one `vector` per row out: null where the model knows nothing in the text."""

    _skip_type_hint_validation = True  # The signature is given when the model is logged.

    def load_context(self, context: PythonModelContext) -> None:
        self._embedder = caue_ehr.load(Path(context.artifacts["model"]).parent)

    def predict(self, context: PythonModelContext, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        vectors = self._embedder.embed(model_input["text"].fillna("").tolist(), unknown="nan")
        rows = [None if np.isnan(vector).any() else vector.tolist() for vector in vectors]
        return pd.DataFrame({"vector": rows, "model_fingerprint": self._embedder.fingerprint})


set_model(ServedEmbedder())
