"""The recipes of `caue train`. A new one is a folder and a line here."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from caue_ehr.config.train import CommonSettings
from caue_ehr.recipes.recipe import Recipe

RECIPES: dict[str, type[Recipe[Any]]] = {
    "pooled": resolve_name("caue_ehr.recipes.pooled.pooled_recipe:PooledRecipe"),
    "gru": resolve_name("caue_ehr.recipes.paper.paper_recipes:GruRecipe"),
    "bert": resolve_name("caue_ehr.recipes.paper.paper_recipes:BertRecipe"),
}

if TYPE_CHECKING:
    _AllSettings = CommonSettings
else:
    _own = dict.fromkeys(recipe.settings for recipe in RECIPES.values() if recipe.settings is not CommonSettings)
    _AllSettings = type("_AllSettings", tuple(reversed(_own)), {})


@dataclass(frozen=True)
class TrainConfig(_AllSettings):
    """The settings of `caue train`: those of every recipe, so that one file or sweep can choose among them."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("encoder", self.encoder in RECIPES, f"one of {', '.join(RECIPES)}")


def recipe_for(config: TrainConfig) -> Recipe[Any]:
    return RECIPES[config.encoder](config)
