"""The table of commands."""

from importlib import import_module

import click

COMMANDS = {
    "demo": "demo",
    "build": "build",
    "train": "train",
    "evaluate": "evaluate",
    "embed": "embed",
    "similar": "search",
    "explore": "search",
    "report": "report",
    "baseline": "baseline",
    "sweep": "sweep",
    "tables": "tables",
    "concepts": "concepts",
    "log": "log",
}


class Commands(click.Group):
    """Lists commands in the order of use, and imports only the one that runs."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"caue_ehr.cli.{COMMANDS[name]}"), name)
        return command


@click.group(cls=Commands)
@click.version_option(package_name="caue-ehr")
def main() -> None:
    """Patient embeddings from clinical notes. Start with `caue demo`."""
