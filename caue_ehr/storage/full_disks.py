"""One message for a full disk, in whichever library's or worker's words it was reported."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from caue_ehr.errors import CaueError
from caue_ehr.storage.places import LocalPlace, Place
from caue_ehr.storage.scratch import scratch_roots

FULL = re.compile("No space left on device|Disk quota exceeded|File too large")


@contextmanager
def naming_full_disk(output: Place) -> Iterator[None]:
    """Most libraries do not say which file they were writing, so the message names each place that a job writes to."""
    try:
        yield
    except Exception as error:
        if not (cause := FULL.search(str(error))):
            raise
        places = [output.local] if isinstance(output, LocalPlace) else []
        free = [f"{place} ({_free_megabytes(place):,} MB free)" for place in (*places, *scratch_roots())]
        raise CaueError(
            f"{output}: a disk is full ({cause[0].lower()}). The job writes to {' and '.join(free)}. "
            "Make room, choose another output, or move the scratch with TMPDIR."
        ) from None


def _free_megabytes(path: Path) -> int:
    return shutil.disk_usage(next(filter(Path.exists, (path, *path.parents)))).free // 10**6
