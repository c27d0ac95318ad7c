"""The embeddings file, which every model and baseline writes and every evaluation and search reads."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from caue_ehr.errors import CaueError
from caue_ehr.storage.damage import stored_file
from caue_ehr.storage.manifests import check_version, typed
from caue_ehr.storage.run_manifest import RunManifest

EMBEDDINGS = "embeddings.parquet"
METADATA_KEY = b"caue"
FORMAT_VERSION = 1
ROWS_IN_A_GROUP = 10_000


@dataclass(frozen=True)
class Embeddings:
    """One vector per patient. A file from another tool has no fingerprints and no `trained_on`."""

    patient_ids: list[str]
    vectors: NDArray[np.float32]
    name: str
    model_fingerprint: str | None = None
    corpus_fingerprint: str | None = None
    trained_on: NDArray[np.bool_] | None = None
    """For each patient, whether any note of that person shaped the model."""
    skipped: list[str] = field(default_factory=list)
    """Patients without a vector, because the model knows nothing in their notes."""


@dataclass(frozen=True)
class _Metadata:
    format_version: int
    name: str
    model_fingerprint: str | None = None
    corpus_fingerprint: str | None = None
    skipped: list[str] = field(default_factory=list)


def write_embeddings(embeddings: Embeddings, path: Path, parts: Iterable[NDArray[np.float32]] | None = None) -> None:
    """`parts` are the vectors in order, if `embeddings` holds none, so that they need never be in memory at once."""
    about = _Metadata(
        FORMAT_VERSION, embeddings.name, embeddings.model_fingerprint, embeddings.corpus_fingerprint, embeddings.skipped
    )
    size, done = embeddings.vectors.shape[1], 0
    columns = [("patient_id", pa.string()), ("vector", pa.list_(pa.float32(), size))]
    columns += [("trained_on", pa.bool_())] * (embeddings.trained_on is not None)
    schema = pa.schema(columns, {METADATA_KEY: json.dumps(asdict(about))})
    with pq.ParquetWriter(path, schema, use_dictionary=False, write_page_checksum=True) as writer:
        for vectors in [embeddings.vectors] if parts is None else parts:
            rows, done = slice(done, done + len(vectors)), done + len(vectors)
            own = [
                embeddings.patient_ids[rows],
                pa.FixedSizeListArray.from_arrays(np.asarray(vectors, np.float32).ravel(), size),
            ]
            own += [] if embeddings.trained_on is None else [embeddings.trained_on[rows]]
            writer.write_table(pa.table(own, schema=schema), ROWS_IN_A_GROUP)


def read_embeddings(path: Path) -> Embeddings:
    """Read a Parquet file with the columns `patient_id` and `vector`, or the one in a finished run's folder."""
    if path.is_dir():
        RunManifest.open(path)
        path = path / EMBEDDINGS
    if not path.is_file():
        raise CaueError(f"{path}: no such file or folder.")
    try:
        table = pq.read_table(path, page_checksum_verification=True)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise CaueError(f"{path}: not a whole Parquet file: {str(error).splitlines()[0]}") from None
    about = _Metadata(FORMAT_VERSION, path.stem)
    if written := (table.schema.metadata or {}).get(METADATA_KEY):
        with stored_file(path):
            values = json.loads(written)
            check_version(path, "embeddings", values.get("format_version"), FORMAT_VERSION)
            about = typed(_Metadata, values)
    for column in ("patient_id", "vector"):
        if column not in table.column_names:
            raise CaueError(f'{path}: no column "{column}"; found {", ".join(table.column_names)}.')
        if table[column].null_count:
            raise CaueError(f'{path}: row {pc.index(table[column].is_null(), True).as_py() + 1} has no "{column}".')
    patient_ids = table["patient_id"].cast(pa.string()).to_pylist()
    if repeats := len(patient_ids) - len(set(patient_ids)):
        raise CaueError(f"{path}: {repeats} rows repeat an earlier patient_id.")
    return Embeddings(
        patient_ids,
        _matrix(table["vector"], path),
        name=about.name,
        model_fingerprint=about.model_fingerprint,
        corpus_fingerprint=about.corpus_fingerprint,
        trained_on=table["trained_on"].to_numpy() if "trained_on" in table.column_names else None,
        skipped=about.skipped,
    )


def stored_patients(run: Path) -> list[str]:
    """The ids in a run's embeddings file, with a vector or not."""
    with stored_file(run / EMBEDDINGS) as path:
        table = pq.read_table(path, columns=["patient_id"])
        return [*table["patient_id"].to_pylist(), *json.loads(table.schema.metadata[METADATA_KEY]).get("skipped", [])]


def _matrix(column: pa.ChunkedArray, path: Path) -> NDArray[np.float32]:
    if len(column) == 0:
        raise CaueError(f"{path}: holds no vectors.")
    try:
        lengths = pc.list_value_length(column).to_numpy()
        values = pc.list_flatten(column).cast(pa.float32()).to_numpy()
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise CaueError(f'{path}: column "vector" is {column.type}, not a list of numbers.') from None
    if (odd := np.flatnonzero(lengths != lengths[0])).size:
        raise CaueError(f"{path}: row {odd[0] + 1} has {lengths[odd[0]]} numbers, but row 1 has {lengths[0]}.")
    vectors: NDArray[np.float32] = np.require(values.reshape(len(column), lengths[0]), requirements="W")
    if (odd := np.flatnonzero(~np.isfinite(vectors).all(axis=1))).size:
        raise CaueError(f"{path}: row {odd[0] + 1} holds a value that is missing or not finite.")
    return vectors
