"""A binary outcome: in-hospital death (Section 4.4), or one of the user's own."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.special import expit, logit

from caue_ehr.config.evaluate import EvaluateConfig
from caue_ehr.errors import CaueError
from caue_ehr.evaluate.bootstrap import Estimate, Resamples, ratio
from caue_ehr.evaluate.logistic import Matrix
from caue_ehr.evaluate.probe import predict_unseen, probe_features
from caue_ehr.evaluate.ranking import precision_and_auroc
from caue_ehr.evaluate.scored_patients import Mask, ScoredPatients
from caue_ehr.evaluate.scores import Scores
from caue_ehr.ingest.headers import Column
from caue_ehr.ingest.patient_tables import UNLISTED, listed_as, read_patient_table, values_by_patient
from caue_ehr.ingest.values import parse_flags, refuse_rows

CALIBRATION_BINS = 10


class Outcome:
    """`values` is a column of booleans, null for the patients whose outcome is unknown."""

    def __init__(self, cohort: ScoredPatients, name: str, values: pa.ChunkedArray) -> None:
        self.cohort = cohort
        self.name = name
        self.known: Mask = values.is_valid().to_numpy()
        self.events: Mask = values.fill_null(False).to_numpy()
        self.scored = self.known & cohort.scored
        cohort.require_folds(self.events, "with the outcome")
        cohort.require_folds(self.known & ~self.events, "without the outcome")

    def score(self, vectors: Matrix) -> Scores:
        return self._score(probe_features(vectors[self.known], self.cohort.config), self.cohort.config)

    def without_notes(self) -> Scores:
        """What age, sex and the number of notes predict, which is what vectors have to beat."""
        features = _demographics(self.cohort.patients.filter(self.known))
        return self._score(features, replace(self.cohort.config, probe="logistic"))

    def _score(self, features: Matrix, config: EvaluateConfig) -> Scores:
        cohort, events = self.cohort, self.events[self.known]
        folds = cohort.folds(self.known, events)
        logits = predict_unseen(features, events[:, None], cohort.subjects[self.known], folds, config)
        odds = logits[:, 0].astype(np.float64)
        risk = expit(odds[self.scored[self.known]])
        # The more events a fold is tested on, the fewer it was fitted on. Left in, that pulls AUROC below chance.
        for fold in folds:
            odds[fold.test] -= logit(events[fold.train].mean())
        rank = odds[self.scored[self.known]].round(5)  # So that rounding errors do not order equal predictions.
        truth, resamples = self.events[self.scored], cohort.resamples[self.scored]

        auprc, auroc = precision_and_auroc(truth, rank, resamples)
        error, curve = calibration(truth, risk, resamples)
        metrics = {
            "auroc": auroc,
            "auprc": auprc,
            "f1": macro_f1(truth, risk >= 0.5, resamples),
            "brier": resamples.mean((risk - truth) ** 2),
            "ece": error,
        }
        by_group = {
            group: precision_and_auroc(truth[members], rank[members], resamples[members])[1]
            for group, members in cohort.groups(self.scored).items()
            if 0 < truth[members].mean() < 1
        }
        return Scores(
            metrics={f"{self.name}_{metric}": estimate for metric, estimate in metrics.items()},
            by_group={f"{self.name}_auroc": by_group},
            group_sizes={f"{self.name}_auroc": cohort.group_sizes(self.scored)},
            calibration={self.name: curve},
        )


def macro_f1(truth: Mask, predicted: Mask, resamples: Resamples) -> Estimate:
    true_negative, false_positive, false_negative, true_positive = resamples.totals(2 * truth + predicted, 4)
    wrong = false_positive + false_negative
    of_classes = [ratio(2 * right, 2 * right + wrong) for right in (true_negative, true_positive)]
    return Estimate(np.mean(of_classes, axis=0))


def calibration(
    truth: Mask, risk: NDArray[np.float64], resamples: Resamples
) -> tuple[Estimate, list[tuple[float, float]]]:
    """The mean gap between predicted and observed rates over tenths of the predictions, and those rates."""
    bins = np.searchsorted(np.quantile(risk, np.arange(1, CALIBRATION_BINS) / CALIBRATION_BINS), risk)
    sizes, predicted, observed = (
        resamples.totals(bins, CALIBRATION_BINS, values).astype(np.float64) for values in (None, risk, 1.0 * truth)
    )
    error = ratio(np.abs(predicted - observed).sum(axis=0), sizes.sum(axis=0))
    curve = [(float(predicted[b, 0] / sizes[b, 0]), float(observed[b, 0] / sizes[b, 0])) for b in np.unique(bins)]
    return Estimate(error).centred(), curve


def _demographics(patients: pa.Table) -> Matrix:
    age = patients["age"].to_numpy()
    sex = patients["sex"].fill_null("").to_numpy()
    typical_age = pc.mean(patients["age"]).as_py() or 0
    notes = np.log(patients["note_count"].to_numpy())
    columns = np.column_stack([np.nan_to_num(age, nan=typical_age), np.isnan(age), sex == "F", sex == "M", notes])
    standard: Matrix = ((columns - columns.mean(axis=0)) / np.maximum(columns.std(axis=0), 1e-6)).astype(np.float32)
    return standard


def read_outcome(path: Path, patients: pa.Table, config: EvaluateConfig) -> pa.Array:
    """Each patient's outcome. It is null for a patient who has no row, or an empty cell."""
    column = Column("outcome", (config.outcome_column,), setting="outcome_column")
    table = read_patient_table(path, patients, column, config.encoding)
    flags = parse_flags(table, "outcome").cast(pa.int64()).fill_null(UNLISTED).to_numpy()
    if "index_time" not in table.column_names:
        ids, uses = pc.value_counts(listed_as(patients, table)).flatten()
        problem = "this id has several visits or index times, each with its own outcome. Add a visit_id or index_time."
        refuse_rows(table, pc.is_in(table["patient_id"], ids.filter(pc.greater(uses, 1))), problem)

    values = values_by_patient(patients, table, flags, path)
    if (values == UNLISTED).all():
        raise CaueError(f"{path}: the outcome of every patient of the corpus is empty.")
    if not (values == 0).any():
        raise CaueError(f"{path}: lists only patients with the outcome. Give the others a row with 0.")
    return pa.array(values == 1, mask=values == UNLISTED)
