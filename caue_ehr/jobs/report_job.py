"""The report job: an evaluation, written as one HTML file and recorded in MLflow."""

import logging
from collections.abc import Sequence
from pathlib import Path

from caue_ehr.config.evaluate import ReportConfig
from caue_ehr.evaluate.comparison import Evaluation
from caue_ehr.evaluate.report.page import report_html
from caue_ehr.jobs.evaluate_job import corpus_for, evaluate_runs, open_runs, record_evaluation
from caue_ehr.jobs.ray.working_copy import refuse_temporary_copy
from caue_ehr.storage.outputs import FileOutput

logger = logging.getLogger(__name__)


def run_report(
    runs: Sequence[str | Path],
    corpus: Path | None,
    output: Path,
    config: ReportConfig | None = None,
    outcome: Path | None = None,
    overwrite: bool = False,
) -> Evaluation:
    """Runs are as for `run_evaluation`. The map shows the first."""
    refuse_temporary_copy(output)
    source, config = corpus_for(runs, corpus), config or ReportConfig()
    opened = open_runs(runs, source, config)
    inputs = [source.folder, outcome, *(run.given_as for run in opened), *config.input_paths()]
    with FileOutput(output, (".html", ".htm"), overwrite, inputs).path() as path:
        evaluation = evaluate_runs(opened, source, config, outcome)
        logger.info("Drawing the report.")
        histories = {run.embeddings.name: run.history for run in opened}
        path.write_text(report_html(evaluation, opened[0].embeddings, histories, config), encoding="utf-8")
    record_evaluation(opened, evaluation, config, outcome, None if config.show_patient_ids else output)
    return evaluation
