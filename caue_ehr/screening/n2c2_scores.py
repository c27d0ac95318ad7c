"""Answers against the annotations of n2c2 2018, track 1, by that task's own measure."""

from dataclasses import dataclass
from pathlib import Path

from tabulate import tabulate

from caue_ehr.errors import CaueError
from caue_ehr.ingest.site_notes import file_id
from caue_ehr.screening.screened import Screening

ALL = "All (micro)"


@dataclass(frozen=True)
class CriterionScore:
    precision: float
    recall: float
    f1: float
    """These three are of `met`."""
    overall_f1: float
    """The mean of the F1 of `met` and that of `not met`."""

    @classmethod
    def of(cls, pairs: list[tuple[bool, bool]]) -> "CriterionScore":
        """From whether each was annotated as met, and whether it was answered so."""
        from sklearn.metrics import precision_recall_fscore_support

        precision, recall, f1, _ = precision_recall_fscore_support(
            *zip(*pairs, strict=True), labels=[True, False], zero_division=0
        )
        return cls(float(precision[0]), float(recall[0]), float(f1[0]), float(f1.mean()))


def read_annotations(folder: Path) -> dict[str, list[str]]:
    """For each patient with an XML file below the folder, the names of the criteria that are met."""
    from caue_ehr.etl.sources.n2c2 import read_chart

    met = {}
    for path in sorted(folder.rglob("*.xml")):
        with path.open("rb") as stream:
            met[file_id(str(path))] = read_chart(stream, str(path)).all_met
    if not any(met.values()):
        raise CaueError(f"{folder}: holds no annotated .xml file. Name n2c2's train or test folder.")
    return met


def n2c2_scores(screening: Screening, annotations: dict[str, list[str]]) -> dict[str, CriterionScore]:
    """A criterion's text starts with its name and a colon. The task has no `unknown`, so that counts as not met."""
    from caue_ehr.etl.sources.n2c2 import CRITERIA, UNRELIABLE_CRITERIA

    pairs = {}
    for criterion in screening.criteria:
        if (name := criterion.text.partition(":")[0].upper()) in CRITERIA + UNRELIABLE_CRITERIA:
            answers = screening.answers_to(criterion)
            if missing := len(annotations.keys() - answers.keys()):
                raise CaueError(f"The corpus lacks {missing:,} of the annotated patients. Build it from their files.")
            pairs[name] = [(name in met, answers[patient] == "met") for patient, met in annotations.items()]
    if not pairs:
        raise CaueError("No criterion starts with a name of n2c2's, such as HBA1C:. Give --criteria n2c2-2018.")
    pairs[ALL] = [pair for listed in pairs.values() for pair in listed]
    return {name: CriterionScore.of(listed) for name, listed in pairs.items()}


def score_table(scores: dict[str, CriterionScore]) -> str:
    rows = [(name, score.precision, score.recall, score.f1, score.overall_f1) for name, score in scores.items()]
    return tabulate(rows, ["Criterion", "Precision", "Recall", "F1 of met", "Overall F1"], floatfmt=".3f")
