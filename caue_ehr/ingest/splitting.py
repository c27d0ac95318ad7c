"""Which patients shape a model, and which are held out to test it."""

import logging
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from caue_ehr.config.split import SplitConfig
from caue_ehr.errors import CaueError
from caue_ehr.ingest.headers import Column
from caue_ehr.ingest.patient_tables import read_patient_table, values_by_patient
from caue_ehr.ingest.values import refuse_rows

logger = logging.getLogger(__name__)

TRAIN, TEST, NEITHER = 0, 1, 2
PARTS = {
    "train": TRAIN,
    "training": TRAIN,
    "test": TEST,
    "testing": TEST,
    "dev": NEITHER,
    "val": NEITHER,
    "valid": NEITHER,
    "validation": NEITHER,
}


@dataclass(frozen=True)
class Split:
    """Two masks over a table of patients. A patient may be in neither, and no subject is in both."""

    train: NDArray[np.bool_]
    test: NDArray[np.bool_]


def assign_split(patients: pa.Table, config: SplitConfig, encoding: str = "utf-8") -> Split:
    """Divide the patients as the settings say. With no split set, every patient is in `train`."""
    subjects = subject_numbers(patients)
    if config.file:
        source, parts = config.file, _from_file(patients, Path(config.file), encoding)
    elif config.test_from:
        source, parts = f"split.test_from={config.test_from}", _from_date(patients, config.test_from)
    elif config.test_share:
        source, parts = f"split.test_share={config.test_share}", _at_random(subjects, config.test_share, config.seed)
    else:
        return Split(np.ones(len(patients), dtype=bool), np.zeros(len(patients), dtype=bool))

    test = parts == TEST
    returning = (parts == TRAIN) & np.isin(subjects, subjects[test])
    train = (parts == TRAIN) & ~returning
    if not test.any():
        raise CaueError(f"{source}: leaves no patient to test on.")
    if not train.any():
        cause = ", once the subjects of test patients are set aside" if returning.any() else ""
        raise CaueError(f"{source}: leaves no patient to train on{cause}.")
    logger.info(
        "Split: %d patients to train on and %d to test. Left out: %d whose subject is tested, %d in neither part.",
        train.sum(),
        test.sum(),
        returning.sum(),
        (~np.isin(parts, [TRAIN, TEST])).sum(),
    )
    return Split(train, test)


def subject_numbers(patients: pa.Table) -> NDArray[np.int64]:
    """Each patient's subject as a number from 0, in the order of the subjects' ids."""
    ranks = pc.rank(patients["subject_id"], tiebreaker="dense").to_numpy()
    return np.asarray(ranks, dtype=np.int64) - 1


def _from_file(patients: pa.Table, path: Path, encoding: str) -> NDArray[np.int64]:
    column = Column("split", ("split", "set", "partition"))
    table = read_patient_table(path, patients, column, encoding)
    parts = [PARTS.get((name or "").lower()) for name in table["split"].to_pylist()]
    refuse_rows(table, pa.array([part is None for part in parts]), "split is not train, test or validation.")
    return values_by_patient(patients, table, np.array(parts, dtype=np.int64), path)


def _from_date(patients: pa.Table, first_day: date) -> NDArray[np.int64]:
    times = pc.coalesce(patients["index_time"], patients["last_note_time"]).to_numpy()
    if np.isnat(times).all():
        raise CaueError(f"split.test_from={first_day}: the corpus has no index times and no dated notes.")
    return np.where(np.isnat(times), NEITHER, np.where(times >= np.datetime64(first_day), TEST, TRAIN))


def _at_random(subjects: NDArray[np.int64], share: float, seed: int) -> NDArray[np.int64]:
    count = int(subjects.max()) + 1
    tested = np.random.default_rng(seed).permutation(count)[: round(share * count)]
    return np.where(np.isin(subjects, tested), TEST, TRAIN)
