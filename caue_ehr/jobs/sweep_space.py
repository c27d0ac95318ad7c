"""A sweep's search space into the settings of each trial, all checked before any trial starts."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats
from sklearn.model_selection import ParameterGrid, ParameterSampler

from caue_ehr.config.load import flatten, load_config, to_mapping, with_values
from caue_ehr.config.sweep import SweepConfig
from caue_ehr.errors import CaueError
from caue_ehr.recipes.catalog import TrainConfig

MAX_TRIALS = 1000
RANGES = {
    "uniform": lambda low, high: stats.uniform(low, high - low),
    "loguniform": stats.loguniform,
}


@dataclass(frozen=True)
class Point:
    values: dict[str, Any]
    """What sets this trial apart."""
    config: TrainConfig

    def __str__(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.values.items())


def points(sweep: SweepConfig) -> list[Point]:
    space = dict(_dimension(key, values, sweep) for key, values in flatten(sweep.space).items())
    if not space:
        raise CaueError("space: names no setting with values to try.")
    has_range = not all(isinstance(values, list) for values in space.values())
    combinations = math.inf if has_range else math.prod(map(len, space.values()))
    count = int(combinations if sweep.search == "grid" else min(sweep.trials, combinations))
    if count > MAX_TRIALS:
        raise CaueError(f"space: makes {count:,} trials, and the limit is {MAX_TRIALS:,}.")
    draws = ParameterGrid(space) if sweep.search == "grid" else ParameterSampler(space, count, random_state=sweep.seed)
    return [_point({key: draw[key] for key in space}, sweep) for draw in draws]


def _dimension(key: str, values: Any, sweep: SweepConfig) -> tuple[str, Any]:
    setting, _, kind = key.rpartition(".")
    if key.startswith("split."):
        raise CaueError(f"space.{key}: trials are compared on the same subjects. Set train.{key}.")
    if kind not in RANGES:
        if not isinstance(values, list) or not values:
            raise CaueError(f"space.{key}: expected a list of values, uniform: [low, high] or loguniform: [low, high].")
        return key, values
    if sweep.search == "grid":
        raise CaueError(f"space.{key}: a grid needs a list of values. Give one, or set search: random.")
    try:
        low, high = map(float, values if isinstance(values, list) else ())
    except (TypeError, ValueError):
        raise CaueError(f"space.{key}: expected two numbers, [low, high].") from None
    if not (0 if kind == "loguniform" else -math.inf) < low < high < math.inf:
        raise CaueError(f"space.{key}: expected {'0 < ' * (kind == 'loguniform')}low < high.")
    return setting, RANGES[kind](low, high)


def _point(draw: dict[str, Any], sweep: SweepConfig) -> Point:
    # Three digits tell draws apart, and can be typed again.
    draw = {key: float(f"{value:.3g}") if isinstance(value, np.floating) else value for key, value in draw.items()}
    recipe = draw.get("recipe", sweep.recipe)
    shared = with_values(load_config(TrainConfig, recipe and str(recipe)), flatten(sweep.train), "train")
    config = with_values(shared, {key: value for key, value in draw.items() if key != "recipe"}, "space")
    typed = flatten(to_mapping(config))
    return Point({key: typed.get(key, value) for key, value in draw.items()}, config)
