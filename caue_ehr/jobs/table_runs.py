"""The runs behind the paper's tables: each method's name, and its settings for each seed."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from caue_ehr.config.load import flatten, load_config, to_mapping, with_values
from caue_ehr.config.method_names import BASELINES
from caue_ehr.errors import CaueError
from caue_ehr.jobs.tables_settings import TablesConfig
from caue_ehr.recipes.baselines.baseline_settings import BaselineConfig
from caue_ehr.recipes.catalog import TrainConfig

# Table 4. CT is the counterfactuals and CC the concept task. With both, a method has its plain name.
ABLATIONS: dict[str, dict[str, float]] = {
    "": {},
    "-none": {"counterfactuals": False, "concept_weight": 0},
    "-ct": {"concept_weight": 0},
    "-cc": {"counterfactuals": False},
}
WITHOUT_RANDOMNESS = {"sentence"}

Method = TrainConfig | BaselineConfig


@dataclass(frozen=True)
class PlannedRun:
    method: str
    config: Method
    corpus: Path
    folder: Path

    def __str__(self) -> str:
        return "/".join(self.folder.parts[-3:])


def all_methods(config: TablesConfig) -> dict[str, Method]:
    vectors = {"words.vectors": config.word_vectors}
    bert = flatten(to_mapping(config.bert), "bert.")
    settings = {"gru": vectors | flatten(config.paper_gru), "bert": bert | flatten(config.paper_bert)}
    methods: dict[str, Method] = {"caue": with_values(TrainConfig(), flatten(config.caue), "caue")}
    for encoder, own in settings.items():
        recipe = with_values(load_config(TrainConfig, f"{config.recipes}-{encoder}"), own, f"paper_{encoder}")
        for suffix, changes in ABLATIONS.items():
            name = f"caue-{encoder}{suffix}"
            methods[name] = with_values(recipe, {"name": name, **changes})
    baseline = with_values(BaselineConfig(), vectors | flatten(config.baselines), "baselines")
    return methods | dict.fromkeys(BASELINES, baseline)


def plan_runs(config: TablesConfig, corpus: Path, folder: Path) -> list[PlannedRun]:
    """The runs that the tables need.

    Seed by seed, so that a method that fails shows early, and an interrupted job has whole seeds.
    """
    methods = all_methods(config)
    wanted = _matching(config.methods, list(methods), "methods") - _matching(config.skip, list(methods), "skip")
    return [
        PlannedRun(name, with_values(method, {"seed": seed}), corpus, folder / name / f"seed-{seed}")
        for seed in range(config.seeds)
        for name, method in methods.items()
        if name in wanted and not (seed and name in WITHOUT_RANDOMNESS)
    ]


def _matching(patterns: Sequence[str], names: list[str], key: str) -> set[str]:
    found = set()
    for pattern in patterns:
        if not (matches := {name for name in names if fnmatchcase(name, pattern)}):
            raise CaueError(f'{key}: "{pattern}" matches no method. The methods are {", ".join(names)}.')
        found |= matches
    return found
