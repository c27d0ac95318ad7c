"""The Python face of a trained model."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from caue_ehr.corpus import schema
from caue_ehr.embed.bulk import whole_patients
from caue_ehr.embed.saved_model import SavedModel
from caue_ehr.errors import CaueError

Notes = Iterable[str | Iterable[str]]
"""For each patient: one note, or several from the earliest to the latest."""


class Embedder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns notes into vectors. As a scikit-learn transformer it is frozen: `fit` changes nothing.

    It is copied and pickled as its folder and fingerprint, and refuses a folder whose model has been replaced since.
    """

    def __init__(self, folder: Path | str, fingerprint: str | None = None) -> None:
        self.folder = folder
        self.fingerprint = fingerprint

    @cached_property
    def _model(self) -> SavedModel:
        model = SavedModel.load(Path(self.folder))
        if self.fingerprint not in (None, model.fingerprint):
            raise CaueError(f"{self.folder}: now holds another model, whose vectors cannot be mixed with the first's.")
        return model

    def embed(self, notes: Notes, unknown: Literal["error", "nan"] = "error") -> NDArray[np.float32]:
        """A row for each patient.

        A patient whose notes hold nothing that the model knows is an error, or with `unknown="nan"` a row of NaN.
        """
        if unknown not in ("error", "nan"):
            raise CaueError(f'unknown must be "error" or "nan", not {unknown!r}.')
        table, count = notes_table(notes)
        vectors = np.full((count, self._model.config.dimensions), np.nan, np.float32)
        for patient_ids, own in map(self._model.embed_raw, whole_patients(table)):
            vectors[list(map(int, patient_ids))] = own
        if unknown == "error" and (empty := np.flatnonzero(np.isnan(vectors[:, 0]))).size:
            more = f" and {len(empty) - 1} more" if len(empty) > 1 else ""
            raise CaueError(
                f"notes[{empty[0]}]{more}: the model knows no word or concept there. "
                'Leave such patients out, or call embed with unknown="nan".'
            )
        return vectors

    def set_params(self, **params: Any) -> Self:
        """Another folder, given without a fingerprint, is taken with the model that it holds."""
        if params.get("folder", self.folder) != self.folder:
            params.setdefault("fingerprint", None)
        before = self.get_params()
        super().set_params(**params)
        if self.get_params() != before:
            self.__dict__.pop("_model", None)
        return self

    def fit(self, X: Notes, y: object = None) -> Self:
        return self

    def transform(self, X: Notes) -> NDArray[np.float32]:
        return self.embed(X)

    def get_feature_names_out(self, input_features: object = None) -> NDArray[Any]:
        return np.array([f"caue{number}" for number in range(self._model.config.dimensions)], object)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array, tags.requires_fit = True, False, False
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_model"}


def load_embedder(folder: Path | str) -> Embedder:
    embedder = Embedder(Path(folder).absolute())
    embedder.fingerprint = embedder._model.fingerprint
    return embedder


def notes_table(notes: Notes) -> tuple[pa.Table, int]:
    """`schema.RAW_NOTES` with each patient's position as its id, and the number of patients."""
    if isinstance(notes, str | bytes | dict) or hasattr(notes, "columns"):
        raise CaueError(
            f"Expected a list with a text, or a list of texts, for each patient; got {type(notes).__name__}."
        )
    patients = list(notes)
    rows = []
    for patient, texts in enumerate(patients):
        for index, text in enumerate(texts if isinstance(texts, Iterable) and not isinstance(texts, str) else [texts]):
            if not isinstance(text, str):
                raise CaueError(f"notes[{patient}]: expected text, got {type(text).__name__}.")
            rows.append({"note_id": str(index), "patient_id": str(patient), "note_index": index, "text": text})
    return pa.Table.from_pylist(rows, schema.RAW_NOTES), len(patients)
