"""Opens the text files that users give to the concept engine."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path

from caue_ehr.errors import CaueError
from caue_ehr.text.pieces import MAX_TEXT_CHARACTERS

MAX_LINE_CHARACTERS = 10_000_000


def read_lines(path: Path, encoding: str) -> Iterator[str]:
    """Each line with its line break as written. A name that ends in .gz is unpacked."""
    try:
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        opener = gzip.open if path.suffix.lower() == ".gz" else open
        with opener(path, "rt", encoding=codec, newline="") as file:
            while line := file.readline(MAX_LINE_CHARACTERS + 1):
                if len(line) > MAX_LINE_CHARACTERS:
                    raise CaueError(f"{path}: a line is longer than {MAX_LINE_CHARACTERS:,} characters, the limit.")
                if "\0" in line:  # UTF-16 decodes as UTF-8 without an error.
                    raise UnicodeError
                yield line
    except UnicodeError:
        raise CaueError(
            f"{path}: not {encoding} text. Set the `encoding` setting to the one that it was saved in."
        ) from None
    except LookupError:
        raise CaueError(f'encoding: Python knows no text encoding "{encoding}".') from None
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise CaueError(f"{path}: cut off, or not a gzip file.") from None
    except OSError as error:
        raise CaueError(f"{path}: {error.strerror}.") from None


def read_note(path: Path, encoding: str) -> str:
    """The whole text, refused as soon as it passes the limit."""
    lines, total = [], 0
    for line in read_lines(path, encoding):
        lines.append(line)
        if (total := total + len(line)) > MAX_TEXT_CHARACTERS:
            raise CaueError(f"{path}: longer than {MAX_TEXT_CHARACTERS:,} characters, the limit for a note. Split it.")
    return "".join(lines)
