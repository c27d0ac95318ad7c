"""The model that `caue_ehr.fit` returns."""

import os
import shutil
import weakref
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from sklearn.utils.validation import check_is_fitted

from caue_ehr.config.build import BuildConfig
from caue_ehr.config.load import flatten, load_config, with_values
from caue_ehr.corpus.manifest import CorpusManifest
from caue_ehr.embed.embedder import NotesTransformer
from caue_ehr.embed.saved_model import SavedModel
from caue_ehr.errors import CaueError
from caue_ehr.ingest.memory_notes import Notes
from caue_ehr.jobs.fit_job import CORPUS, RUN, fit_here
from caue_ehr.recipes.catalog import TrainConfig
from caue_ehr.search.index import Index
from caue_ehr.search.loading import load_index
from caue_ehr.search.results import Results
from caue_ehr.storage.outputs import FolderOutput
from caue_ehr.storage.places import LocalPlace
from caue_ehr.storage.run_manifest import RunManifest
from caue_ehr.storage.scratch import new_scratch


class Model(NotesTransformer):
    """A scikit-learn transformer that learns from notes, and never from `y`.

    `config` is a recipe's name or a YAML file, as for `caue train --config`. `settings` changes keys of `caue train`,
    and `build` keys of `caue build`. A pickled model holds its weights and vectors, but no notes.
    """

    def __init__(
        self,
        config: str | Path | None = None,
        *,
        seed: int | None = None,
        settings: Mapping[str, Any] | None = None,
        build: Mapping[str, Any] | None = None,
    ) -> None:
        self.config, self.seed, self.settings, self.build = config, seed, settings, build

    def fit(self, X: Notes, y: object = None) -> Self:
        changes = flatten(self.settings or {}) | ({} if self.seed is None else {"seed": self.seed})
        config = with_values(
            load_config(TrainConfig, None if self.config is None else str(self.config)), _plain(changes)
        )
        build = with_values(BuildConfig(), _plain(flatten(self.build or {})), "build")
        fitted = _Fitted()
        try:
            fit_here(X, build, config, fitted.folder)
        except BaseException:
            fitted.remove()
            raise
        self.fitted_ = fitted
        return self

    def similar(self, **search: Any) -> Results:
        """Search the patients that the model was fitted on. It takes the keywords of `load_index(...).similar`."""
        return self._fitted.index.similar(**search)

    def save(self, folder: Path | str, corpus: Path | str | None = None, overwrite: bool = False) -> None:
        """Write the folder that `caue train` writes. It holds no notes: reasons need them saved too, in `corpus`."""
        own = self._fitted.folder
        if corpus is not None and not (own / CORPUS).is_dir():
            raise CaueError(f"{corpus}: a model that was pickled has no notes to save.")
        if corpus is not None and _are_nested(Path(folder).resolve(), Path(corpus).resolve()):
            raise CaueError(f"{corpus}: the notes need a folder apart from the model's, which may be handed on.")
        manifest = RunManifest.read(own / RUN)
        with ExitStack() as stack:
            run = stack.enter_context(FolderOutput(LocalPlace.at(Path(folder)), RunManifest, overwrite).staged())
            if corpus is not None:
                output = FolderOutput(LocalPlace.at(Path(corpus)), CorpusManifest, overwrite)
                stack.enter_context(output.staged()).copy_from(own / CORPUS)
                manifest = replace(manifest, corpus=replace(manifest.corpus, path=str(Path(corpus).absolute())))
            run.copy_from(own / RUN)
            manifest.save(run)

    @property
    def _fitted(self) -> "_Fitted":
        check_is_fitted(self)
        return self.fitted_

    @property
    def _model(self) -> SavedModel:
        return self._fitted.model


class _Fitted:
    """A temporary folder that only this user can open, with the run and its corpus. It goes when the model does."""

    def __init__(self) -> None:
        self.folder = new_scratch()
        self.remove = weakref.finalize(self, _remove, self.folder, os.getpid())

    @cached_property
    def model(self) -> SavedModel:
        return SavedModel.load(self.folder / RUN)

    @cached_property
    def index(self) -> Index:
        return load_index(self.folder / RUN)

    def __getstate__(self) -> dict[str, bytes]:
        return {name: (self.folder / RUN / name).read_bytes() for name in LocalPlace.at(self.folder / RUN).sizes()}

    def __setstate__(self, files: dict[str, bytes]) -> None:
        _Fitted.__init__(self)
        for name, content in files.items():
            (LocalPlace.at(self.folder / RUN) / name).write(content)


def _are_nested(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # A forked child must leave its parent's model alone.
        shutil.rmtree(folder, ignore_errors=True)


def _plain(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: os.fspath(value) if isinstance(value, os.PathLike) else value for key, value in values.items()}
