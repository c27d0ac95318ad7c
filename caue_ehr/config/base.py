"""What all settings classes share. It imports no library, so that training can run on a bare GPU host."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields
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
        for setting in fields(self):  # type: ignore[arg-type]
            value = getattr(self, setting.name)
            if isinstance(value, Settings):
                yield from value.input_paths()
            elif value and setting.type in (InputPath, ModelName):
                yield value

    def require(self, key: str, holds: bool, expectation: str) -> None:
        """For `__post_init__`: refuse a value of the right type that makes no sense."""
        if not holds:
            raise SettingError(key, f"must be {expectation}, not {getattr(self, key)}")


@dataclass(frozen=True)
class CommandSettings(Settings):
    """The base of a whole command's settings."""

    NAMES_THE_NOTES: ClassVar[bool] = False
    """Then an encoding that was stored for another file must not become theirs."""

    encoding: str = field(default="utf-8", kw_only=True)
    """Of every text file that the command reads. A vocabulary, corrections, a split or an outcome may stay UTF-8."""

    def __post_init__(self) -> None:
        try:
            "text".encode(self.encoding)
        except LookupError:
            self.require("encoding", False, "an encoding such as utf-8, cp1252 or utf-16")

    @classmethod
    def __get_pydantic_core_schema__(cls, source: type, handler: Callable[[type], Any]) -> Any:
        from pydantic_core.core_schema import no_info_before_validator_function

        return no_info_before_validator_function(cls._with_one_encoding, handler(source))

    @classmethod
    def _with_one_encoding(cls, values: Any) -> Any:
        """Settings that were stored before format 3 have another in the sections `concepts` and `split`."""
        for name in ("concepts", "split") if isinstance(values, dict) else ():
            if isinstance(section := values.get(name), dict) and "encoding" in section:
                values = values | {name: {key: value for key, value in section.items() if key != "encoding"}}
                if not cls.NAMES_THE_NOTES and values.get("encoding", "utf-8") == "utf-8":
                    values["encoding"] = section["encoding"]
        return values


class SettingError(ValueError):
    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key} {problem}")
        self.key = key
        self.problem = problem
