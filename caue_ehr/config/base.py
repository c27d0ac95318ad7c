"""What all settings classes share. It imports no library, so that training can run on a bare GPU host."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Annotated, Any, ClassVar

InputPath = Annotated[str | None, "path"]
"""A file or folder that a job reads, and so must not write over."""
ModelName = Annotated[str, "path"]
"""A pretrained model's name, or its folder."""


class Settings:
    """Base of the frozen dataclasses. Pydantic reads the attribute when YAML is validated into one."""

    __pydantic_config__: ClassVar[dict[str, Any]] = {
        "extra": "forbid",
        "coerce_numbers_to_str": True,
        "allow_inf_nan": False,
    }

    def input_paths(self) -> Iterator[str]:
        for field in fields(self):  # type: ignore[arg-type]
            value = getattr(self, field.name)
            if isinstance(value, Settings):
                yield from value.input_paths()
            elif value and field.type in (InputPath, ModelName):
                yield value

    def require(self, key: str, holds: bool, expectation: str) -> None:
        """For `__post_init__`: refuse a value of the right type that makes no sense."""
        if not holds:
            raise SettingError(key, f"must be {expectation}, not {getattr(self, key)}")


class SettingError(ValueError):
    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key} {problem}")
        self.key = key
        self.problem = problem
