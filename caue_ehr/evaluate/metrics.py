"""The name of every figure, and how it is shown."""

from dataclasses import dataclass

SAME_PERIOD = "same_period"
"""An outcome of the notes' own period. Its figures have names of their own, so that none is taken for a prediction."""
OUTCOMES = {"mortality": "Mortality", "outcome": "Outcome", SAME_PERIOD: "Same-period label"}


@dataclass(frozen=True)
class Metric:
    section: str
    title: str
    higher_is_better: bool = True


def _outcome_metrics(task: str, title: str) -> dict[str, Metric]:
    return {
        f"{task}_auroc": Metric(title, "AUROC"),
        f"{task}_auprc": Metric(title, "AUPRC"),
        f"{task}_f1": Metric(title, "macro F1"),
        f"{task}_brier": Metric(f"{title} calibration", "Brier score", higher_is_better=False),
        f"{task}_ece": Metric(f"{title} calibration", "calibration error", higher_is_better=False),
    }


METRICS = {
    "map": Metric("Phenotype", "MAP"),
    "macro_ap": Metric("Phenotype", "macro AP"),
    "macro_auroc": Metric("Phenotype", "macro AUROC"),
    "jaccard_at_10": Metric("Similar patients", "Jaccard@10"),
    "relatedness_r": Metric("Similar patients", "relatedness r"),
    "relatedness_mse": Metric("Similar patients", "relatedness MSE", higher_is_better=False),
    **{name: metric for task, title in OUTCOMES.items() for name, metric in _outcome_metrics(task, title).items()},
}
