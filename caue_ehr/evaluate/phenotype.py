"""Phenotype prediction: can a linear probe read a patient's labels from its vector (Section 4.3)?"""

import numpy as np

from caue_ehr.evaluate.bootstrap import Estimate, ratio
from caue_ehr.evaluate.logistic import Matrix
from caue_ehr.evaluate.probe import predict_unseen, probe_features
from caue_ehr.evaluate.ranking import precision_and_auroc, precision_by_patient
from caue_ehr.evaluate.scored_patients import NotScorable, ScoredPatients
from caue_ehr.evaluate.scores import Scores


class Phenotype:
    """The task of predicting a patient's labels. A patient without any label counts as not coded, and is left out."""

    def __init__(self, cohort: ScoredPatients) -> None:
        cohort.require_labels()
        cohort.require_folds(cohort.labelled, "with a label")
        least = cohort.config.min_label_patients
        self.cohort = cohort
        self.labels = np.flatnonzero(cohort.labels.sum(axis=0) >= least)
        if len(self.labels) < 2:
            raise NotScorable(f"fewer than two labels have {least} patients (min_label_patients)")
        self.targets = cohort.labels[cohort.labelled][:, self.labels].astype(bool).toarray()
        truth = self.targets[cohort.scored[cohort.labelled]]
        self.rankable = np.flatnonzero(truth.any(axis=0) & ~truth.all(axis=0))
        if not self.rankable.size:
            raise NotScorable("the scored patients do not differ in any frequent label")

    def score(self, vectors: Matrix) -> Scores:
        cohort, labelled = self.cohort, self.cohort.labelled
        features = probe_features(vectors[labelled], cohort.config)
        folds, tested = cohort.folds(labelled), cohort.scored[labelled]
        logits = predict_unseen(features, self.targets, cohort.subjects[labelled], folds, cohort.config)

        has_target = tested & self.targets.any(axis=1)
        by_patient = precision_by_patient(self.targets[has_target], logits[has_target])
        ranked = labelled.copy()
        ranked[labelled] = has_target

        # The more of a label's patients a fold is tested on, the fewer it was fitted on, and the lower its intercept.
        # Pooling the folds without removing that gives random vectors an AUROC of 0.39.
        for fold in folds:
            logits[fold.test] -= logits[fold.test].mean(axis=0)
        resamples = cohort.resamples[cohort.scored & labelled]
        by_label = [precision_and_auroc(self.targets[tested, i], logits[tested, i], resamples) for i in self.rankable]
        precisions, aurocs = zip(*by_label, strict=True)
        return Scores(
            metrics={
                "map": cohort.resamples[ranked].mean(by_patient),
                "macro_ap": _over_labels(precisions),
                "macro_auroc": _over_labels(aurocs),
            },
            by_group={"map": cohort.means_by_group(ranked, by_patient)},
            group_sizes={"map": cohort.group_sizes(ranked)},
            by_label={
                cohort.label_ids[label]: precision.value
                for label, precision in zip(self.labels[self.rankable], precisions, strict=True)
            },
        )


def _over_labels(estimates: tuple[Estimate, ...]) -> Estimate:
    """The mean over the labels that a resample has.

    Drawing a rare label's patient twice raises its average precision. Averaging labels shrinks the noise but not
    that bias, which could put the figure outside its own interval.
    """
    by_label = np.array([estimate.samples for estimate in estimates])
    return Estimate(ratio(np.nansum(by_label, axis=0), np.isfinite(by_label).sum(axis=0))).centred()
