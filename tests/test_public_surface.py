"""What users may rely on. A line of public_surface.txt is never removed, and a new one is added on purpose."""

import inspect
import pkgutil
import subprocess
import sys
from pathlib import Path

import click

import caue_ehr
from caue_ehr.cli.main import main
from caue_ehr.config.load import config_keys, recipe_folder

PINNED = Path(__file__).with_name("public_surface.txt")
SETTINGS = {
    "build": "config.build:BuildConfig",
    "train": "recipes.catalog:TrainConfig",
    "baseline": "recipes.baselines.baseline_settings:BaselineConfig",
    "evaluate": "config.evaluate:EvaluateConfig",
    "report": "config.evaluate:ReportConfig",
    "sweep": "config.sweep:SweepConfig",
    "tables": "jobs.tables_settings:TablesConfig",
    "similar": "config.search:SearchConfig",
    "cohort": "config.cohort_settings:CohortConfig",
    "subgroups": "config.cohort_settings:SubgroupsConfig",
    "export": "config.cohort_settings:ExportConfig",
    "concepts tag": "config.concepts:TagConfig",
    "concepts fit": "config.concepts:FitConfig",
    "concepts link": "config.concepts:LinkConfig",
}
CALLS = {
    "embed.embedder:Embedder": ["embed", "fit", "transform", "get_feature_names_out"],
    "Model": ["__init__", "fit", "embed", "transform", "similar", "save"],
    "search.index:Index": ["similar"],
    "search.results:Results": ["to_pandas"],
    "cohorts.cohort:Cohort": ["to_pandas", "save"],
    "concepts.tagger:Tagger": ["compile", "load", "tag", "read"],
    "concepts.reading:Reading": ["mention_at"],
    "concepts.normalizer.model:Normalizer": ["load", "link"],
}
RECORDS = [
    *(f"search.results:{name}" for name in ("Results", "Match", "Reason", "Seed")),
    "cohorts.cohort:Cohort",
    "criteria.questions:ResolvedTerm",
    "criteria.questions:Step",
    "search.relevance:Precision",
    "concepts.mention:Mention",
    "concepts.mention:CueSpan",
    "concepts.reading:Reading",
    "concepts.quantities:Quantity",
    "concepts.relations:Relation",
    "concepts.normalizer.model:Link",
]


def commands(command, path):
    yield path
    for parameter in command.params:
        yield from (f"{path} {spelling}" for spelling in parameter.opts if spelling.startswith("-"))
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), f"{path} {name}")


def arguments(name, function):
    """A line for each, so that a later optional argument only adds one."""
    yield f"{name}()"
    own = [parameter for parameter in inspect.signature(function).parameters.values() if parameter.name != "self"]
    own = [parameter for parameter in own if parameter.kind is not parameter.VAR_KEYWORD]
    for place, parameter in enumerate(own):
        how = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else f"place {place}"
        yield f"{name}({parameter.name}) {how}, {'required' if parameter.default is parameter.empty else 'optional'}"


def surface():
    yield from commands(main, "caue")
    yield from (f"--config {path.stem}" for path in sorted(recipe_folder().glob("*.yaml")))
    for command, name in SETTINGS.items():
        keys = config_keys(pkgutil.resolve_name(f"caue_ehr.{name}"))
        yield from (f"caue {command} --set {key}" for key in keys)
    for name in caue_ehr.__all__:
        found = getattr(caue_ehr, name)
        yield from arguments(f"caue_ehr.{name}", found) if inspect.isfunction(found) else [f"caue_ehr.{name}"]
    for name, methods in CALLS.items():
        for method in methods:
            yield from arguments(f"caue_ehr.{name}.{method}", pkgutil.resolve_name(f"caue_ehr.{name}.{method}"))
    for name in RECORDS:
        record = pkgutil.resolve_name(f"caue_ehr.{name}")
        properties = [key for key, member in vars(record).items() if isinstance(member, property)]
        keys = [*getattr(record, "__dataclass_fields__", ()), *properties]
        yield from (f"caue_ehr.{name}.{key}" for key in keys if not key.startswith("_"))


def test_nothing_public_is_lost_or_added_by_accident():
    pinned, current = set(PINNED.read_text().splitlines()), set(surface())
    assert sorted(pinned - current) == [], "users' programs rely on these"
    assert sorted(current - pinned) == [], f"add these to {PINNED.name} if they are meant to stay"


def test_help_imports_no_heavy_library():
    code = (
        "import sys; from caue_ehr.cli.main import main; main(['--help'], standalone_mode=False); print(*sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "similar" in printed
    assert not {"torch", "ray", "pyspark", "mlflow", "sklearn", "pandas"} & set(printed)
