"""The whole path on synthetic notes: Spark, Ray Train, a baseline, evaluation and the report."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

from caue_ehr.config.build import BuildConfig
from caue_ehr.config.evaluate import ReportConfig
from caue_ehr.config.load import to_mapping
from caue_ehr.corpus.manifest import CorpusManifest
from caue_ehr.corpus.reader import Corpus
from caue_ehr.errors import CaueError
from caue_ehr.etl.build_job import build_corpus
from caue_ehr.etl.demo.write import write_demo
from caue_ehr.evaluate.comparison import Evaluation
from caue_ehr.jobs.baseline_job import run_baseline
from caue_ehr.jobs.demo_settings import DemoJobConfig
from caue_ehr.jobs.ray.working_copy import refuse_temporary_copy
from caue_ehr.jobs.report_job import run_report
from caue_ehr.jobs.resume import is_done
from caue_ehr.jobs.train_job import run_training
from caue_ehr.recipes.baselines.baseline_settings import BaselineConfig
from caue_ehr.storage.places import MANIFEST
from caue_ehr.storage.run_manifest import RunManifest
from caue_ehr.storage.scratch import scratch_folder

logger = logging.getLogger(__name__)

QUESTION = "statin[first] within 1 day and observed >= 1 year and no stroke within 6 months at first"
"""New users after a washout."""


@dataclass(frozen=True)
class DemoFiles:
    """Laid out as the other commands' defaults are under CAUE_HOME, so that they work on the demo's results."""

    corpus: Path
    model: Path
    baseline: Path
    report: Path

    @classmethod
    def under(cls, folder: Path) -> "DemoFiles":
        return cls(folder / "corpus", folder / "runs" / "caue", folder / "runs" / "lsa", folder / "report.html")


def run_demo(files: DemoFiles, config: DemoJobConfig, overwrite: bool = False) -> Evaluation:
    """Steps that are done are kept unless `overwrite` is set. Results from real notes are never replaced."""
    refuse_temporary_copy(files.corpus)
    _refuse_real_results(files)
    build, outcome = config.build, None
    if build.demo.format == "omop":
        outcome = files.corpus / "source" / "outcome.csv"
        build = build if build.labels.prefix else replace(build, labels=replace(build.labels, code_system="icd10"))
    built = (files.corpus / MANIFEST).exists()
    reuse = not overwrite and built and CorpusManifest.read(files.corpus).settings == build

    logger.info("Step 1 of 4: build a corpus of synthetic notes with Spark.")
    if not reuse:
        _build(files.corpus, build, overwrite)
    corpus = Corpus(files.corpus)

    logger.info("Step 2 of 4: train with Ray.")
    if overwrite or not is_done(files.model, corpus, to_mapping(config.train), overwrite):
        run_training(files.corpus, files.model, config.train, overwrite)

    logger.info("Step 3 of 4: fit the LSA baseline.")
    baseline = BaselineConfig(split=config.train.split, encoding=config.train.encoding)
    if overwrite or not is_done(files.baseline, corpus, to_mapping(baseline), overwrite):
        run_baseline("lsa", files.corpus, files.baseline, baseline, overwrite)

    logger.info("Step 4 of 4: evaluate both and write the report.")
    scoring = ReportConfig(split=config.train.split, encoding=config.train.encoding)
    return run_report([files.model, files.baseline], files.corpus, files.report, scoring, outcome, overwrite or reuse)


def _build(corpus: Path, config: BuildConfig, overwrite: bool) -> None:
    """The hospital's export is cut at each discharge. A build needs those times before it writes the same tables."""
    with scratch_folder() as scratch:
        cohort = labels = None
        if config.demo.format == "omop":
            write_demo(scratch, config.demo)
            cohort, labels = scratch / "cohort.csv", scratch / "labels.csv"
        build_corpus("demo", None, corpus, config, cohort=cohort, labels=labels, overwrite=overwrite)


def _refuse_real_results(files: DemoFiles) -> None:
    for folder in (files.corpus, files.model, files.baseline):
        if (folder / MANIFEST).exists():
            kind = "corpus" if folder == files.corpus else "run"
            notes = CorpusManifest.read(folder) if kind == "corpus" else RunManifest.read(folder).corpus
            if not notes.synthetic:
                raise CaueError(f"{folder}: holds a {kind} of your own notes. Give the demo another --output.")
