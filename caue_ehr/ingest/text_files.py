"""Opens the text files that users give to the concept engine."""

import codecs
import gzip
import io
import zlib
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from caue_ehr.errors import CaueError
from caue_ehr.text.pieces import MAX_TEXT_CHARACTERS

MAX_LINE_CHARACTERS = 10_000_000


class _Pieces(io.RawIOBase):
    """The bytes of files, one after the other. A name that ends in .gz is unpacked."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.path, self._waiting = paths[0], list(paths)
        self._file: io.BufferedIOBase = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (count := self._file.readinto(buffer)) and self._waiting:
            self._file.close()
            self.path = self._waiting.pop(0)
            self._file = gzip.open(self.path) if self.path.suffix.lower() == ".gz" else self.path.open("rb")  # noqa: SIM115
        return count

    def close(self) -> None:
        self._file.close()
        super().close()


def read_lines(path: Path, encoding: str, later_pieces: Sequence[Path] = ()) -> Iterator[str]:
    """Each line with its line break as written. A file may go on in pieces, which were cut after any byte."""
    pieces = _Pieces([path, *later_pieces])
    try:
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        with io.TextIOWrapper(io.BufferedReader(pieces), encoding=codec, newline="") as file:
            while line := file.readline(MAX_LINE_CHARACTERS + 1):
                if len(line) > MAX_LINE_CHARACTERS:
                    raise CaueError(
                        f"{pieces.path}: a line is longer than {MAX_LINE_CHARACTERS:,} characters, the limit."
                    )
                if "\0" in line:  # UTF-16 decodes as UTF-8 without an error.
                    raise UnicodeError
                yield line
    except UnicodeError:
        raise CaueError(
            f"{pieces.path}: not {encoding} text. Set the `encoding` setting to the one that it was saved in."
        ) from None
    except LookupError:
        raise CaueError(f'encoding: Python knows no text encoding "{encoding}".') from None
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise CaueError(f"{pieces.path}: cut off, or not a gzip file.") from None
    except OSError as error:
        raise CaueError(f"{pieces.path}: {error.strerror}.") from None


def utf8_or(encoding: str, path: Path) -> str:
    """The encoding of a file that goes with the input, and was seldom saved where that was: UTF-8 if it is valid so."""
    if encoding != "utf-8":
        with suppress(CaueError):
            deque(read_lines(path, "utf-8"), maxlen=0)
            return "utf-8"
    return encoding


def read_note(path: Path, encoding: str) -> str:
    """The whole text, refused as soon as it passes the limit."""
    lines, total = [], 0
    for line in read_lines(path, encoding):
        lines.append(line)
        if (total := total + len(line)) > MAX_TEXT_CHARACTERS:
            raise CaueError(f"{path}: longer than {MAX_TEXT_CHARACTERS:,} characters, the limit for a note. Split it.")
    return "".join(lines)
