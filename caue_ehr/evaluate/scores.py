"""What the tasks say about one set of vectors."""

from dataclasses import dataclass, field

from caue_ehr.evaluate.bootstrap import Estimate


@dataclass
class Scores:
    metrics: dict[str, Estimate] = field(default_factory=dict)
    by_group: dict[str, dict[str, Estimate]] = field(default_factory=dict)
    """For a few metrics, the figure in each sex and age band."""
    group_sizes: dict[str, dict[str, int]] = field(default_factory=dict)
    """For the same metrics, the patients behind each of those figures."""
    by_label: dict[str, float] = field(default_factory=dict)
    """Each label's average precision."""
    calibration: dict[str, list[tuple[float, float]]] = field(default_factory=dict)
    """For each outcome, the mean predicted and the observed rate in each tenth of the predictions."""

    def __or__(self, other: "Scores") -> "Scores":
        return Scores(
            self.metrics | other.metrics,
            self.by_group | other.by_group,
            self.group_sizes | other.group_sizes,
            self.by_label | other.by_label,
            self.calibration | other.calibration,
        )
