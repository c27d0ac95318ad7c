"""The embeddings file, which every model and baseline writes and every evaluation and search reads."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from caue_ehr.errors import CaueError
from caue_ehr.storage import FORMAT_VERSIONS, check_version, new_file, read_manifest

EMBEDDINGS = "embeddings.parquet"
METADATA_KEY = b"caue"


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


def write_embeddings(embeddings: Embeddings, path: Path) -> None:
    vectors = np.ascontiguousarray(embeddings.vectors, dtype=np.float32)
    columns = {
        "patient_id": pa.array(embeddings.patient_ids, pa.string()),
        "vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1]),
    }
    if embeddings.trained_on is not None:
        columns["trained_on"] = pa.array(embeddings.trained_on, pa.bool_())
    about = {
        "format_version": FORMAT_VERSIONS["embeddings"],
        "name": embeddings.name,
        "model_fingerprint": embeddings.model_fingerprint,
        "corpus_fingerprint": embeddings.corpus_fingerprint,
        "skipped": embeddings.skipped,
    }
    with new_file(path) as staging:
        table = pa.table(columns, metadata={METADATA_KEY: json.dumps(about)})
        pq.write_table(table, staging, use_dictionary=False, row_group_size=20_000)


def read_embeddings(path: Path) -> Embeddings:
    """Read a Parquet file with the columns `patient_id` and `vector`, or the one in a finished run's folder."""
    if path.is_dir():
        read_manifest(path, "run")
        path = path / EMBEDDINGS
    if not path.is_file():
        raise CaueError(f"{path}: no such file or folder.")
    try:
        table = pq.read_table(path)
    except (pa.ArrowInvalid, OSError) as error:
        raise CaueError(f"{path}: not a whole Parquet file: {error}") from None
    about = json.loads((table.schema.metadata or {}).get(METADATA_KEY, "{}"))
    if about:
        check_version(path, "embeddings", about.get("format_version"))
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
        name=about.get("name", path.stem),
        model_fingerprint=about.get("model_fingerprint"),
        corpus_fingerprint=about.get("corpus_fingerprint"),
        trained_on=table["trained_on"].to_numpy() if "trained_on" in table.column_names else None,
        skipped=about.get("skipped", []),
    )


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
