"""The table of commands."""

from importlib import import_module

import click

COMMANDS = {
    "demo": "demo_command",
    "build": "build_command",
    "train": "train_command",
    "evaluate": "evaluate_command",
    "embed": "embed_command",
    "similar": "search_commands",
    "cohort": "cohort_commands",
    "screen": "screen_command",
    "subgroups": "cohort_commands",
    "table": "table_command",
    "export": "cohort_commands",
    "explore": "search_commands",
    "report": "report_command",
    "baseline": "baseline_command",
    "sweep": "sweep_command",
    "tables": "tables_command",
    "concepts": "concepts_commands",
    "upgrade": "upgrade_command",
    "ui": "ui_command",
    "log": "log_command",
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
