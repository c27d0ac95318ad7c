"""The Python face of a trained model."""

from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from caue_ehr.embed.note_files import select_notes
from caue_ehr.embed.saved_model import SavedModel
from caue_ehr.errors import CaueError
from caue_ehr.features.content import distinct, look_up
from caue_ehr.features.ragged import Ints
from caue_ehr.ingest.memory_notes import SOURCE, Notes, is_table, memory_rows, notes_table
from caue_ehr.ingest.selection import whole_patients


class NotesTransformer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """What a model offers, whether it was loaded or fitted."""

    @property
    def _model(self) -> SavedModel:
        raise NotImplementedError

    def embed(self, notes: Notes, unknown: Literal["error", "nan"] = "error") -> NDArray[np.float32]:
        """A row for each patient: each item of a list, or each id of a DataFrame in the order of its first row.

        A patient whose notes hold nothing that the model knows is an error, or with `unknown="nan"` a row of NaN.
        """
        return self._embed(notes, unknown)[0]

    def transform(self, X: Notes) -> NDArray[np.float32]:
        """As `embed`, but each row of a DataFrame gets its patient's vector, so that X and y stay aligned."""
        vectors, patient_of_row = self._embed(X, "error")
        return vectors[patient_of_row]

    def get_feature_names_out(self, input_features: object = None) -> NDArray[Any]:
        return np.array([f"caue{number}" for number in range(self._model.size)], object)

    def _embed(self, notes: Notes, unknown: str) -> tuple[NDArray[np.float32], Ints]:
        if unknown not in ("error", "nan"):
            raise CaueError(f'unknown must be "error" or "nan", not {unknown!r}.')
        model = self._model
        if is_table(notes):
            rows = memory_rows(notes, model.build)
            if rows["key"].null_count and not isinstance(notes, PathLike):
                raise CaueError(
                    f"{SOURCE}: line {pc.index(rows['key'].is_null(), True).as_py() + 1} has no patient id."
                )
            ids, patient_of_row = distinct(rows["key"].drop_null())
            table = select_notes(rows, SOURCE, model.build).notes
        else:
            table, count = notes_table(notes)
            ids, patient_of_row = list(map(str, range(count))), np.arange(count)
        places = {patient: place for place, patient in enumerate(ids)}
        vectors = np.full((len(ids), model.size), np.nan, np.float32)
        for patient_ids, own in map(model.embed_raw, whole_patients(table)):
            vectors[look_up(patient_ids, places)] = own
        if unknown == "error" and (empty := np.flatnonzero(np.isnan(vectors[:, 0]))).size:
            more = f" and {len(empty) - 1} more" if len(empty) > 1 else ""
            raise CaueError(
                f"notes[{np.argmax(patient_of_row == empty[0])}]{more}: the model knows no word or concept there. "
                'Leave such patients out, or call embed with unknown="nan".'
            )
        return vectors, patient_of_row

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


class Embedder(NotesTransformer):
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

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_model"}


def load_embedder(folder: Path | str) -> Embedder:
    embedder = Embedder(Path(folder).absolute())
    embedder.fingerprint = embedder._model.fingerprint
    return embedder
