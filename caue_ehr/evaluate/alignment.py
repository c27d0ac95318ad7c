"""Line vectors up with a corpus's patients, and refuse those of another corpus."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from caue_ehr.corpus.reader import Corpus
from caue_ehr.errors import CaueError
from caue_ehr.storage.embeddings import Embeddings


def check_embeddings(embeddings: Embeddings, corpus: Corpus, allow_other_corpus: bool = False) -> None:
    """Refuse vectors that are not this corpus's.

    Every patient of the corpus must have a vector, or be listed as one that the model could not embed.
    """
    expected = set(corpus.patients["patient_id"].to_pylist())
    given = {*embeddings.patient_ids, *embeddings.skipped}
    if given != expected:
        missing, foreign = expected - given, given - expected
        problems = [
            f"{len(missing):,} of its {len(expected):,} patients have no vector" if missing else "",
            f"{len(foreign):,} vectors are of patients that it does not have" if foreign else "",
        ]
        lost_zeros = {id.lstrip("0") for id in missing} & {id.lstrip("0") for id in foreign}
        advice = (
            "The ids differ in leading zeros: store patient_id as text."
            if lost_zeros
            else "Name their corpus with --corpus, or embed this one with `caue embed --corpus`."
        )
        problem = " and ".join(filter(None, problems))
        raise CaueError(f"{embeddings.name}: not the embeddings of {corpus.folder}: {problem}. {advice}")
    if embeddings.corpus_fingerprint not in (None, corpus.fingerprint) and not allow_other_corpus:
        raise CaueError(
            f"{embeddings.name}: computed from another corpus than {corpus.folder}, though with the same patient ids. "
            "Embed this one with `caue embed --corpus`, or for all but predictions pass --set allow_other_corpus=true."
        )


def with_vectors(patients: pa.Table, skipped: Iterable[str]) -> pa.Table:
    return patients.filter(~pc.field("patient_id").isin(pa.array(list(skipped), pa.string())))


def _rows_of(embeddings: Embeddings, patients: pa.Table) -> NDArray[np.int32]:
    rows = pc.index_in(patients["patient_id"], pa.array(embeddings.patient_ids, pa.string()))
    if rows.null_count:
        raise CaueError(f"{embeddings.name}: {rows.null_count:,} of {len(patients):,} patients have no vector.")
    return np.asarray(rows.to_numpy(), dtype=np.int32)


def vectors_of(embeddings: Embeddings, patients: pa.Table) -> NDArray[np.float32]:
    return embeddings.vectors[_rows_of(embeddings, patients)]


def trained_among(embeddings: Embeddings, patients: pa.Table) -> NDArray[np.bool_] | None:
    """Which of these patients' subjects shaped the model, if the embeddings record it."""
    return None if embeddings.trained_on is None else embeddings.trained_on[_rows_of(embeddings, patients)]
