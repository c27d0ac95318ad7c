"""What every command shares: its options, how it prints a result, and how it fails."""

import json
import logging
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import click

from caue_ehr.cli.input_folder import InputFolder
from caue_ehr.errors import CaueError
from caue_ehr.privacy import turn_off_telemetry
from caue_ehr.storage.access import own_umask
from caue_ehr.storage.home import home
from caue_ehr.storage.scratch import libraries_in_scratch

F = TypeVar("F", bound=Callable[..., Any])
PATH = click.Path(path_type=Path)


@dataclass(frozen=True)
class Result:
    """What a command returns: the same facts for people and, under `--json`, for programs."""

    text: str
    document: dict[str, Any]


class Job(click.Command):
    """A command whose stdout holds its result alone, and whose expected failures are one line on stderr."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params.append(click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON document."))

    def invoke(self, ctx: click.Context) -> None:
        turn_off_telemetry()
        _show_progress()
        as_json = ctx.params.pop("as_json")
        try:
            _spare_config_file(ctx.params.get("config"), ctx.params.get("output"))
            # Ray, MLflow and transformers print as they please.
            with own_umask(), libraries_in_scratch(), redirect_stdout(sys.stderr):
                result = super().invoke(ctx)
        except CaueError as error:
            raise click.ClickException(str(error)) from None
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}") from None
        if result is not None:
            click.echo(json.dumps(result.document, indent=2, default=str) if as_json else result.text)


def _spare_config_file(config: str | None, output: str | Path | None) -> None:
    """Jobs see only the settings, so the file is checked here. A run writes its own config.yaml again."""
    if config and output and Path(config).is_file():
        from caue_ehr.storage.overlap import refuse_overlap
        from caue_ehr.storage.run_manifest import CONFIG_FILE

        if Path(config).resolve() != Path(output, CONFIG_FILE).resolve():
            refuse_overlap(output, [config])


def _show_progress() -> None:
    logger = logging.getLogger("caue_ehr")
    logger.handlers = [logging.StreamHandler(sys.stderr)]
    logger.setLevel(logging.INFO)
    logger.propagate = False


def config_options(command: F) -> F:
    """Adds the arguments `config` and `overrides`, for `load_config`."""
    click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Change a setting. Repeatable.")(
        command
    )
    return click.option("--config", metavar="NAME_OR_FILE", help="A recipe's name, or a YAML file.")(command)


def home_option(flag: str, name: str, purpose: str, kind: click.ParamType[Any] = PATH) -> Callable[[F], F]:
    """A path that defaults to `name` under CAUE_HOME, so that commands chain with no options."""
    return click.option(flag, type=kind, default=lambda: home() / name, help=f"{purpose}  [default: CAUE_HOME/{name}]")


corpus_option = home_option("--corpus", "corpus", "A folder from `caue build`.", InputFolder())
model_option = home_option("--model", "runs/caue", "A folder from `caue train`.", InputFolder())
overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace a finished result once the new one is whole."
)
where_option = click.option(
    "--where", metavar="CRITERIA", help="""Only patients who meet these: '"atrial fibrillation" and not warfarin'."""
)
at_option = click.option(
    "--at",
    metavar="last|first|DAY",
    help="When --where is judged, by what was known then: at the last record, when it first held, or on a day such as "
    "2023-06-30.  [default: last]",
)
own_corpus_option = click.option(
    "--corpus", type=InputFolder(), help="A folder from `caue build`.  [default: the run's own, or CAUE_HOME/corpus]"
)
athena_option = click.option("--athena", type=PATH, help="Your download of OMOP's vocabularies, as a zip or a folder.")
