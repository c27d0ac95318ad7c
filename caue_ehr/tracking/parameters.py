"""The settings that a run's record lists: only those that could have changed its result."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, Literal

from caue_ehr.config.load import flatten
from caue_ehr.recipes.catalog import RECIPES

Kind = Literal["training", "baseline", "sweep", "trial", "evaluation"]
ONLY_BESIDE = {
    "split.seed": "split.test_share",
    "split.test_share": "split.test_share",
    "pooling.sentence_share": "pooling.sentence_model",
    "same_period": "outcome",
    "outcome_column": "outcome",
}


def parameters(kind: Kind, name: str, config: Mapping[str, Any]) -> dict[str, Any]:
    values = {key: value for key, value in flatten(config).items() if not key.endswith("encoding")}
    read: set[str] = {key.partition(".")[0] for key in values}
    unread: set[str] = set()
    if kind == "baseline":
        from caue_ehr.recipes.baselines.baseline_settings import READ_BY

        read = set(READ_BY.get(name, "").split()) or read
    elif kind in ("training", "trial") and (recipe := RECIPES.get(values.get("encoder", ""))):
        read, unread = {field.name for field in fields(recipe.settings)}, set(recipe.unread.split())

    def applies(key: str) -> bool:
        own = {key, key.partition(".")[0]}
        return bool(own & read and not own & unread and (key not in ONLY_BESIDE or values.get(ONLY_BESIDE[key])))

    return {"kind": kind} | {key: value for key, value in values.items() if value is not None and applies(key)}
