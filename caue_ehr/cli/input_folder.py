"""A folder to read, which may lie on object storage."""

from pathlib import Path

import click

from caue_ehr.errors import CaueError


class InputFolder(click.ParamType[Path]):
    name = "folder"

    def convert(self, value: str | Path, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        if "://" not in str(value):
            return Path(value)
        from caue_ehr.storage.mirrors import local_copy
        from caue_ehr.storage.places import place_at

        try:
            return local_copy(place_at(value))
        except (CaueError, OSError) as error:
            raise click.ClickException(str(error)) from None
