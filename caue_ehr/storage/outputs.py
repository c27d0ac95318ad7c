"""The one way to write an output: lock it, stage the result beside it, check that, and publish it.

NAME.partial/ holds the lock, the staged `result/` and a long job's work. NAME.replaced is the earlier result, for the
moment between two moves.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Generic, TypeVar

from caue_ehr.errors import CaueError
from caue_ehr.storage.access import make_folder, restrict
from caue_ehr.storage.full_disks import naming_full_disk
from caue_ehr.storage.locks import Busy
from caue_ehr.storage.manifests import Manifest
from caue_ehr.storage.overlap import Paths, refuse_overlap
from caue_ehr.storage.places import MANIFEST, LocalPlace, Place

LOCK, RESULT, PUBLISHING = "lock", "result", "publishing"
STARTED = "started.json"
"""Work that has this file is kept after a failure, to be resumed."""
FORMATS = (
    ".arrow .bz2 .csv .docx .feather .gz .h5 .htm .html .json .jsonl .md .ndjson .npy .npz .parquet .pdf .pkl .png .pq "
    ".pt .safetensors .tsv .txt .xls .xlsx .xml .zip .zst"
)
"""A file's name that ends in one of these promises a format."""

P = TypeVar("P", bound=Place)


class Output(ABC, Generic[P]):
    """Making one refuses at once what can be refused, and changes nothing."""

    def __init__(self, target: P, overwrite: bool, inputs: Paths) -> None:
        self.target, self.overwrite = target, overwrite
        self.work = target + ".partial"
        refuse_overlap(str(target), inputs)
        self._check_target()

    @contextmanager
    def staged(self, resume: bool = False) -> Iterator[P]:
        """Yield an empty folder, and publish what the block leaves in it. With `resume`, earlier work is kept."""
        result = self.work / RESULT
        try:
            with (self.work / LOCK).lock() as is_held:
                self._check_target()
                if not resume:
                    self._refuse_unfinished_work()
                    self.clear_work()
                result.delete()
                try:
                    with naming_full_disk(self.target), _restricted(result):
                        yield result
                    if not is_held():
                        raise Busy
                    self._publish(result)
                    (self.work / STARTED).delete()
                finally:
                    if is_held():
                        result.delete()
                        if (self.work / STARTED).read() is None:
                            self.clear_work()
        except Busy:
            raise CaueError(
                f"{self.target}: another job is working here now. Wait for it, or choose another output."
            ) from None

    def clear_work(self) -> None:
        for name in self.work.names() - {LOCK, PUBLISHING, RESULT}:
            (self.work / name).delete()

    def _refuse_unfinished_work(self) -> None:
        if not self.overwrite and (self.work / STARTED).read() is not None:
            raise CaueError(f"{self.work}: holds unfinished training. Resume it, or pass --overwrite to discard it.")

    @abstractmethod
    def _check_target(self) -> None:
        """Refuse what may not be replaced."""

    @abstractmethod
    def _publish(self, result: P) -> None: ...

    def _replace_folder(self, result: P) -> None:
        replaced = self.target + ".replaced"
        (self.work / PUBLISHING).write(b"")
        if not self.target.is_empty():
            replaced.delete()
            self.target.move_to(replaced)
        self.target.delete()
        result.move_to(self.target)
        replaced.delete()
        (self.work / PUBLISHING).delete()


class FolderOutput(Output[P]):
    """A folder of a stored format. The block writes its manifest last."""

    def __init__(self, target: P, kind: type[Manifest], overwrite: bool = False, inputs: Paths = ()) -> None:
        self.kind = kind
        super().__init__(target, overwrite, inputs)

    def _check_target(self) -> None:
        """Files without a manifest are ours only if a move on object storage was interrupted."""
        if (manifest := (self.target / MANIFEST).read()) is not None:
            self.kind.parse(manifest, self.target)
            if not self.overwrite:
                raise CaueError(
                    f"{self.target}: already holds a finished {self.kind.kind}. Pass --overwrite to replace it."
                )
        elif not self.target.is_empty() and (self.work / PUBLISHING).read() is None:
            raise CaueError(
                f"{self.target}: holds something that is not a {self.kind.kind}. Choose a new or empty folder."
            )

    def _publish(self, result: P) -> None:
        self.kind.check(result)
        self._replace_folder(result)


class NewFolderOutput(Output[LocalPlace]):
    """A folder for another program to read. It has no manifest to show that it is ours, so it never replaces any."""

    def __init__(self, folder: Path, inputs: Paths = ()) -> None:
        super().__init__(LocalPlace.at(folder), False, inputs)

    def _check_target(self) -> None:
        if not self.target.is_empty():
            raise CaueError(f"{self.target}: holds something already. Choose a new or empty folder.")

    def _publish(self, result: LocalPlace) -> None:
        self._replace_folder(result)


class FilesOutput(Output[LocalPlace]):
    """Files that take the place of their namesakes in a folder. Of the others, those that match `outdated` go."""

    def __init__(self, folder: Path, inputs: Paths = (), outdated: str = "") -> None:
        self._outdated = re.compile(outdated)
        super().__init__(LocalPlace.at(folder), False, inputs)

    @contextmanager
    def path(self) -> Iterator[Path]:
        """Yield the folder to write into."""
        with self.staged() as result:
            yield result.local

    def _check_target(self) -> None:
        if self.target.local.is_file():
            raise CaueError(f"{self.target}: is a file. Name a folder.")

    def _publish(self, result: LocalPlace) -> None:
        for name in filter(self._outdated.fullmatch, self.target.names() - result.names()):
            (self.target / name).delete()
        for name in result.sizes():
            (result / name).move_to(self.target / name)


class FileOutput(Output[LocalPlace]):
    """One file, whose format has these endings."""

    def __init__(self, path: Path, endings: tuple[str, ...], overwrite: bool = False, inputs: Paths = ()) -> None:
        super().__init__(LocalPlace.at(path), overwrite, inputs)
        if path.suffix.lower() in set(FORMATS.split()) - set(endings):
            raise CaueError(f"{path}: this command cannot write {path.suffix}. Name a file that ends in {endings[0]}.")

    @contextmanager
    def path(self) -> Iterator[Path]:
        """Yield the path to write."""
        with self.staged() as result:
            yield result.local / self.target.local.name

    def _check_target(self) -> None:
        if self.target.local.is_dir():
            raise CaueError(f"{self.target}: is a folder. Name a file.")
        if self.target.local.exists() and not self.overwrite:
            raise CaueError(f"{self.target}: already exists. Pass --overwrite to replace it.")

    def _publish(self, result: LocalPlace) -> None:
        (result / self.target.local.name).move_to(self.target)


@contextmanager
def _restricted(result: Place) -> Iterator[None]:
    """Make a local folder, and in the end close all in it to other accounts."""
    if not isinstance(result, LocalPlace):
        yield
        return
    make_folder(result.local)
    yield
    restrict(*result.local.rglob("*"))
