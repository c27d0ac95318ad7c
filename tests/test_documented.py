"""Users may rely on what the docs show. Other tests run whole pages: README, embedding, cohorts and hospital."""

import ast
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import click
import pytest

from caue_ehr.cli.main import main
from caue_ehr.config.load import config_keys, recipe_folder

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path.read_text("utf-8") for path in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]}
SETTINGS = {
    "build": "config.build:BuildConfig",
    "embed": "config.build:BuildConfig",
    "demo": "jobs.demo_settings:DemoJobConfig",
    "train": "recipes.catalog:TrainConfig",
    "baseline": "recipes.baselines.baseline_settings:BaselineConfig",
    "evaluate": "config.evaluate:EvaluateConfig",
    "report": "config.evaluate:ReportConfig",
    "sweep": "config.sweep:SweepConfig",
    "tables": "jobs.tables_settings:TablesConfig",
    "similar": "config.search:SearchConfig",
    "cohort": "config.cohort_settings:CohortConfig",
    "screen": "config.base:CommandSettings",
    "subgroups": "config.cohort_settings:SubgroupsConfig",
    "export": "config.cohort_settings:ExportConfig",
    "concepts tag": "config.concepts:TagConfig",
    "concepts fit": "config.concepts:FitConfig",
    "concepts link": "config.concepts:LinkConfig",
}


def keys_of(command):
    return set(config_keys(pkgutil.resolve_name(f"caue_ehr.{SETTINGS[command]}")))


def shown_commands():
    for page, text in sorted(PAGES.items()):
        blocks = "".join(re.findall(r"```(?:sh|console)\n(.*?)```", text, re.DOTALL)).replace("\\\n", " ")
        lines = [
            *re.findall(r"^(?:\$ )?caue ([^#\n]+)", blocks, re.MULTILINE),
            *re.findall(r"`caue ([a-z][^`]*)`", text),
        ]
        yield from ((page, line) for line in lines)


def test_each_command_option_and_setting_of_an_example_exists():
    missing, shown = [], list(shown_commands())
    for page, line in shown:
        command, names, words = main, [], line.split()
        while isinstance(command, click.Group) and words:
            names.append(words.pop(0))
            command = command.get_command(click.Context(command), names[-1])
        assert command, (page, line)
        options = {spelling for parameter in command.params for spelling in parameter.opts} | {"--help"}
        unknown = set(re.findall(r"(?<!\S)--[\w-]+", line)) - options
        if keys := set(re.findall(r"--set '?([a-z][\w.]*)=", line)):
            known = keys_of(" ".join(names))  # A setting may itself hold settings.
            unknown |= {key for key in keys if not {key, key.partition(".")[0]} & known}
        recipes = re.findall(r"--config ([a-z-]+)(?!\S)", line)
        unknown |= {name for name in recipes if not (recipe_folder() / f"{name}.yaml").exists()}
        missing += [(page, line, unknown)] * bool(unknown)
    assert len(shown) > 100 and missing == []


def test_each_setting_in_a_table_exists():
    known = {key for command in SETTINGS for key in keys_of(command)}
    known |= {key.rpartition(".")[0] for key in known}
    tables = re.findall(r"^\| (?:Key|Setting)\b[^|]*\| Default .*?\n\n", "\n".join(PAGES.values()) + "\n", re.M | re.S)
    cells = [cell for table in tables for cell in re.findall(r"^\| `[^|]*", table, re.MULTILINE)]
    shown = {key.removesuffix(".NAME") for cell in cells for key in re.findall(r"`([a-z][\w.]*)`", cell)}
    assert len(shown) > 80 and {key for key in shown if not {key, f"concepts.{key}"} & known} == set()


@pytest.mark.parametrize("page", ["concepts.md", "facts.md", "search.md"])
def test_the_python_examples_give_what_their_comments_say(page, demo_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("caue-home/runs").mkdir(parents=True)
    Path("caue-home/runs/caue").symlink_to(demo_run)
    Path("ncbi").symlink_to(max((ROOT / "tests" / "formats").glob("v*/normalizer")))
    blocks, names = re.findall(r"```python\n(.*?)```", PAGES[page], re.DOTALL), {}
    assert blocks
    for block in blocks:
        for statement in ast.parse(block).body:
            if not isinstance(statement, ast.Expr):
                exec(ast.unparse(statement), names)
                continue
            result = eval(ast.unparse(statement), names)
            if comment := block.splitlines()[statement.end_lineno - 1].partition("  # ")[2]:
                assert (
                    repr(result).startswith(comment[:-3])
                    if comment.endswith("...")
                    else comment.startswith(repr(result))
                )


def test_help_imports_no_heavy_library():
    code = (
        "import sys; from caue_ehr.cli.main import main; main(['--help'], standalone_mode=False); print(*sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "similar" in printed
    assert not {"torch", "ray", "pyspark", "mlflow", "sklearn", "pandas"} & set(printed)
