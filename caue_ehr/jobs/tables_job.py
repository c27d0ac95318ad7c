"""The job behind `caue tables`: run what is missing, then score every run and write the paper's tables."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path

from caue_ehr.config.base import Settings
from caue_ehr.config.load import flatten, to_mapping
from caue_ehr.corpus.reader import Corpus
from caue_ehr.errors import CaueError
from caue_ehr.evaluate.alignment import check_embeddings
from caue_ehr.evaluate.comparison import prepare_tasks
from caue_ehr.evaluate.paper.render import Table, write_tables
from caue_ehr.evaluate.paper.table_layout import only_mortality, paper_tables
from caue_ehr.jobs.ray.cluster import ray_session
from caue_ehr.jobs.ray.working_copy import refuse_temporary_copy
from caue_ehr.jobs.resume import is_done
from caue_ehr.jobs.table_runs import PlannedRun, all_methods, plan_runs
from caue_ehr.jobs.tables_settings import TablesConfig
from caue_ehr.recipes.catalog import TrainConfig, recipe_for
from caue_ehr.recipes.sentence_models import load_sentence_model
from caue_ehr.storage.embeddings import read_embeddings
from caue_ehr.storage.outputs import FilesOutput

logger = logging.getLogger(__name__)


def run_tables(
    corpus: Path,
    output: Path,
    config: TablesConfig,
    mortality_corpus: Path | None = None,
    added: Sequence[tuple[str, Path]] = (),
    overwrite: bool = False,
) -> list[Table]:
    """`added` names other embeddings, one file for each seed. `overwrite` redoes runs whose settings changed."""
    refuse_temporary_copy(output)
    if output.exists() and not (output / "runs").is_dir() and any(output.iterdir()):
        raise CaueError(f"{output}: holds something that is not from `caue tables`. Choose a new or empty folder.")
    corpora = {"corpus": Corpus(corpus)} | ({"mortality": Corpus(mortality_corpus)} if mortality_corpus else {})
    settings: list[Settings] = [config, *all_methods(config).values()]
    inputs = [corpus, mortality_corpus, *(path for _, path in added), *chain(*(own.input_paths() for own in settings))]
    with FilesOutput(output, inputs, outdated=r"table[1-5]\.(md|csv|tex)").path() as folder:
        tables = _tables(corpora, output.absolute() / "runs", config, added, overwrite)
        (output / "runs").mkdir(parents=True, exist_ok=True)
        write_tables(tables, folder)
    return tables


def _tables(
    corpora: Mapping[str, Corpus], runs: Path, config: TablesConfig, added: Sequence[tuple[str, Path]], overwrite: bool
) -> list[Table]:
    planned, missing = {}, []
    for role, source in corpora.items():
        tasks = prepare_tasks(source, [], None, config.evaluate)  # Refuses early a corpus that cannot be scored.
        if role == "mortality":
            only_mortality(tasks)
        planned[role] = plan_runs(config, source.folder, runs / role)
        missing += [run for run in planned[role] if not is_done(run.folder, source, to_mapping(run.config), overwrite)]
    files = {role: _by_method(own) for role, own in planned.items()}
    for name, path in added:
        if name in all_methods(config):
            raise CaueError(f'--add {name}={path}: "{name}" is one of the built-in methods. Choose another name.')
        files[_role_of(path, corpora, config)][name].append(path)

    logger.info("%d of %d runs are left to do.", len(missing), sum(map(len, planned.values())))
    if missing:
        _require_models(missing)
        with ray_session() as nodes:
            from caue_ehr.jobs.ray.ray_tasks import run_all

            run_all(missing, nodes, config.gpu, overwrite)
    return paper_tables(
        corpora["corpus"],
        files["corpus"],
        config.evaluate,
        word_vectors=config.word_vectors,
        bert_model=config.bert.model,
        mortality_corpus=corpora.get("mortality"),
        mortality_runs=files.get("mortality"),
        remarks=_departures(config),
    )


def _require_models(runs: Sequence[PlannedRun]) -> None:
    for run in runs:
        if isinstance(run.config, TrainConfig):
            recipe_for(run.config).check()
        elif run.method == "sentence":
            load_sentence_model(run.config.sentence.model, "sentence.model")


def _departures(config: TablesConfig) -> list[str]:
    sections = {name: getattr(config, name) for name in ("caue", "paper_gru", "paper_bert", "baselines")}
    changes = ", ".join(f"{key}={value}" for key, value in flatten(sections).items())
    small = ["CAUE-GRU and CAUE-BERT learn from short snippets, not the paper's."] * (config.recipes == "small")
    return small + [f"Settings changed from the recipes: {changes}."] * bool(changes)


def _by_method(runs: Sequence[PlannedRun]) -> dict[str, list[Path]]:
    folders = defaultdict(list)
    for run in runs:
        folders[run.method].append(run.folder)
    return folders


def _role_of(path: Path, corpora: Mapping[str, Corpus], config: TablesConfig) -> str:
    """Added vectors belong to the corpus whose patients they have."""
    embeddings, refusals = read_embeddings(path), []
    for role, corpus in corpora.items():
        try:
            check_embeddings(embeddings, corpus, config.evaluate.allow_other_corpus)
        except CaueError as refusal:
            refusals.append(refusal)
        else:
            return role
    raise refusals[0]
