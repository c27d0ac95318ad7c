"""When notes may give an outcome away, so that a score of it would be no prediction.

Each reason completes "... is not scored: ".
"""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.stats import fisher_exact

from caue_ehr.corpus.reader import Corpus
from caue_ehr.storage.embeddings import Embeddings

DEATH = (
    r"(?i)\b(died|expired|deceased|passed away|(pronounced|declared|found|is) dead|(time|cause|date) of death"
    r"|death (note|summary|certificate|was (pronounced|confirmed|verified))|autopsy)\b"
)
OF_A_RELATIVE = (
    r"(?i)\b((grand)?(mother|father|parent)|mom|dad|sister|brother|sibling|aunt|uncle|son|daughter|husband|wife|spouse)"
    r"s?\b[^.\n]{0,40}?\b(died|expired|deceased|passed away)\b"
)
CHANCE = 0.01


def untimed(patients: pa.Table, column: str) -> str | None:
    """The reason, if a patient with a value in this column has no index time."""
    times = patients["index_time"].filter(patients[column].is_valid())
    if not times.null_count:
        return None
    who = f"{times.null_count:,} of its {len(times):,} patients have no index time"
    who = "the corpus has no index times" if patients["index_time"].null_count == len(patients) else who
    return f"{who}, so notes written afterwards can give it away. Build the corpus with --cohort"


def from_other_notes(corpus: Corpus, runs: Iterable[Embeddings]) -> str | None:
    """The reason, if a run is known to be of other notes than those that the corpus's index times let through."""
    for run in runs:
        if run.corpus_fingerprint != corpus.fingerprint and (run.corpus_fingerprint or run.model_fingerprint):
            return (
                f"{run.name} was not computed from this corpus, so it may have read notes after the index times. "
                "Embed this corpus with `caue embed --corpus`"
            )
    return None


def mortality_leak(corpus: Corpus) -> str | None:
    """The reason, if the corpus's notes can tell who died."""
    patients, manifest = corpus.patients, corpus.manifest
    if patients["died"].null_count == len(patients):
        return None
    if manifest.has_discharge_summaries:
        is_mimic = manifest.source in ("mimic3", "mimic4", "demo")
        remedy = "mimic.cohort=first_48_hours" if is_mimic else "--cohort and notes.exclude_categories"
        return f"discharge summaries say who died. Build the corpus without them, with {remedy}"
    if manifest.settings.mimic.cohort == "first_48_hours":  # It holds only those still in the ICU at the index time.
        return None
    return untimed(patients, "died") or _reported_deaths(corpus)


def without_leaks(corpus: Corpus) -> pa.Table:
    """The corpus's patients, of whom it is unknown who died if the notes can tell."""
    patients = corpus.patients
    if not mortality_leak(corpus):
        return patients
    return patients.set_column(patients.column_names.index("died"), "died", pa.nulls(len(patients), pa.bool_()))


def _reported_deaths(corpus: Corpus) -> str | None:
    """A corpus has no times of death, so an index time that lies after one shows only in the notes.

    The survivors' notes tell how often the same words mean something else, such as an expired prescription.
    """
    reporting: set[str] = set()
    for shard in corpus.shards_of():
        notes = shard.notes(["patient_id", "text"])
        notes = notes.filter(pc.match_substring_regex(notes["text"], DEATH))
        is_own = pc.match_substring_regex(pc.replace_substring_regex(notes["text"], OF_A_RELATIVE, ""), DEATH)
        reporting.update(notes["patient_id"].filter(is_own).to_pylist())
    known = corpus.patients.filter(corpus.patients["died"].is_valid())
    died = known["died"].to_numpy()
    reports = np.array([id in reporting for id in known["patient_id"].to_pylist()])
    counts = [[(group & reports).sum(), (group & ~reports).sum()] for group in (died, ~died)]
    is_chance = reports[~died].any() and fisher_exact(counts, alternative="greater").pvalue >= CHANCE
    if is_chance or not reports.any():
        return None
    return (
        f"the notes of {reports[died].sum():,} of the {died.sum():,} patients who died report a death before the "
        "index time. Build the corpus with earlier index times"
    )
