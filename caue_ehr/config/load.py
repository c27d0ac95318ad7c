"""YAML files and `--set key=value` into settings."""

import dataclasses
import difflib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import TypeAdapter, ValidationError

from caue_ehr.config.base import SettingError, Settings
from caue_ehr.errors import CaueError

MAX_YAML_BYTES = 1_000_000
MAX_YAML_DEPTH = 20

S = TypeVar("S", bound=Settings)


def recipe_folder() -> Path:
    """The folder of the named settings files. conf/ lies inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "conf" if (package / "conf").is_dir() else package.parent / "conf"


def load_config(
    kind: type[S], name_or_file: str | None = None, overrides: Iterable[str] = (), base: S | None = None
) -> S:
    """The defaults or `base`, then a recipe from conf/ or a YAML file, then each `key=value`."""
    values = to_mapping(base) if base else {}
    if name_or_file is not None:
        path = _find(name_or_file)
        _merge(values, read_yaml(path))
        from_mapping(kind, values, str(path))
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals:
            raise CaueError(f'--set {override}: expected key=value, such as "seed=1".')
        _assign(values, key.strip(), _parse_value(text, f"--set {key}"))
    return from_mapping(kind, values, "--set")


def with_values(config: S, values: Mapping[str, Any], source: str = "settings") -> S:
    """A validated copy with some dotted keys changed."""
    merged = to_mapping(config)
    for key, value in values.items():
        _assign(merged, key, value)
    return from_mapping(type(config), merged, source)


def from_mapping(kind: type[S], values: Mapping[str, Any], source: str) -> S:
    try:
        return TypeAdapter(kind).validate_python(values)
    except ValidationError as error:
        raise CaueError(f"{source}: {_explain(kind, error.errors()[0])}") from None


def to_mapping(config: Settings) -> dict[str, Any]:
    """Plain values that JSON and YAML can hold, and that `from_mapping` reads back."""
    return dict(TypeAdapter(type(config)).dump_python(config, mode="json"))


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under their dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat


def config_keys(kind: type, prefix: str = "") -> Iterator[str]:
    for field in dataclasses.fields(kind):
        if isinstance(field.type, type) and dataclasses.is_dataclass(field.type):
            yield from config_keys(field.type, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name


def read_yaml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_YAML_BYTES:
        raise CaueError(f"{path}: larger than {MAX_YAML_BYTES:,} bytes, the limit for a config file.")
    values = _parse(path.read_bytes(), str(path))
    if values is not None and not isinstance(values, dict):
        raise CaueError(f'{path}: expected lines of "key: value".')
    return values or {}


class _StrictLoader(yaml.SafeLoader):
    """Refuses a key that is set twice.

    PyYAML lets the last of two equal keys win, which would silently drop a setting.
    """

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f'"{key.value}" is set twice', problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _parse(text: str | bytes, source: str) -> Any:
    try:
        depth = 0
        for event in yaml.parse(text):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_YAML_DEPTH:
                raise CaueError(f"{source}: nested deeper than {MAX_YAML_DEPTH} levels, the limit for YAML.")
            if isinstance(event, yaml.AliasEvent):
                raise CaueError(f"{source}: YAML aliases (*{event.anchor}) are not supported. Write the value out.")
        return yaml.load(text, _StrictLoader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise CaueError(f"{source}: {line}{error.problem}.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise CaueError(f"{source}: not valid YAML in UTF-8: {str(error).splitlines()[0]}.") from None


def _parse_value(text: str, source: str) -> Any:
    """The value of a `--set`.

    Single values stay text until their setting's type is known, so that `no`, `007` and `%d.%m.%Y` survive.
    """
    if text.startswith(("[", "{")):
        return _parse(text, source)
    return None if text in ("", "null") else text


def _find(name_or_file: str) -> Path:
    for path in (Path(name_or_file), recipe_folder() / f"{name_or_file}.yaml"):
        if path.is_file():
            return path
    names = ", ".join(sorted(path.stem for path in recipe_folder().glob("*.yaml")))
    raise CaueError(f"{name_or_file}: no such config file or recipe. The recipes are {names}.")


def _merge(values: dict[str, Any], changes: Mapping[str, Any]) -> None:
    for key, change in changes.items():
        if isinstance(change, Mapping) and isinstance(values.get(key), dict):
            _merge(values[key], change)
        else:
            values[key] = change


def _assign(values: dict[str, Any], dotted_key: str, value: Any) -> None:
    *sections, key = dotted_key.split(".")
    for section in sections:
        if not isinstance(values.get(section), dict):
            values[section] = {}
        values = values[section]
    values[key] = value


def _explain(kind: type, error: Mapping[str, Any]) -> str:
    key = ".".join(str(part) for part in error["loc"])
    cause = error.get("ctx", {}).get("error")
    if isinstance(cause, SettingError):
        return f"{'.'.join(filter(None, [key, cause.key]))} {cause.problem}."
    if error["type"] == "unexpected_keyword_argument":
        known = list(config_keys(kind))
        close = difflib.get_close_matches(key, known, n=1)
        return f'unknown key "{key}". ' + (f'Did you mean "{close[0]}"?' if close else f"Keys: {', '.join(known)}.")
    return f"{key or 'settings'}: {error['msg']}; got {error['input']!r}."
