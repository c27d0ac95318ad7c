"""CSV files that are written a row at a time."""

import csv
import gzip
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path


@contextmanager
def csv_tables(
    folder: Path, headers: Mapping[str, str], with_headers: bool = True
) -> Iterator[dict[str, "csv.DictWriter[str]"]]:
    """A writer for each file, under its name without folder or suffix. A column that a row lacks stays empty."""
    with ExitStack() as files:
        writers = {}
        for name, header in headers.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.suffix == ".gz":
                file = files.enter_context(gzip.open(path, "wt", compresslevel=1, encoding="utf-8", newline=""))
            else:
                file = files.enter_context(path.open("w", encoding="utf-8", newline=""))
            if with_headers:
                file.write(header + "\n")
            writers[path.name.partition(".")[0]] = csv.DictWriter(file, header.lower().split(","), lineterminator="\n")
        yield writers
