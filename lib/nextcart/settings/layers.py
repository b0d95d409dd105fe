"""Settings in layers: the preset, then a TOML file, then single assignments."""

import tomllib
from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any, TypeVar

from pydantic import ValidationError

from nextcart.errors import InputError
from nextcart.home import PACKAGE, packaged_toml
from nextcart.settings.schema import Settings
from nextcart.settings.values import Section
from nextcart.storage import Location

Layer = Mapping[str, Any]
Kind = TypeVar("Kind", bound=Section)


def load_settings(preset: str = "default", *layers: Layer) -> Settings:
    """Check the preset with each layer laid over it in turn."""
    presets = sorted(file.name.removesuffix(".toml") for file in (PACKAGE / "conf" / "presets").iterdir())
    if preset not in presets:
        raise InputError(f"There is no preset {preset!r}. Choose from: {', '.join(presets)}.")
    merged = reduce(overlay, [packaged_toml(f"presets/{preset}"), *layers], packaged_toml("presets/default"))
    return checked(Settings, merged)


def checked(kind: type[Kind], values: Layer, *section: str) -> Kind:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise InputError("\n".join(_explained(section, problem) for problem in error.errors())) from error


def given_layer(config: str | None, assignments: Iterable[str]) -> Layer:
    """What `--config` and `--set` say together."""
    return overlay(file_layer(config) if config else {}, assignment_layer(assignments))


def file_layer(path: str) -> Layer:
    try:
        return tomllib.loads(Location.of(path).read_bytes().decode("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} is not a TOML file in UTF-8: {error}") from error


def dotted_layer(values: Layer) -> Layer:
    """Turn `{"a.b": 1}` into `{"a": {"b": 1}}`."""
    nested = (reduce(lambda inner, part: {part: inner}, key.split(".")[::-1], value) for key, value in values.items())
    return reduce(overlay, nested, {})


def assignment_layer(assignments: Iterable[str]) -> Layer:
    """Read `KEY=VALUE` pairs. A value is TOML, or else plain text."""
    values = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, such as seed=7, not {assignment!r}.")
        try:
            values[key.strip()] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            values[key.strip()] = text
    return dotted_layer(values)


def overlay(below: Layer, above: Layer) -> dict[str, Any]:
    merged = dict(below)
    for key, value in above.items():
        both_tables = isinstance(value, Mapping) and isinstance(below.get(key), Mapping)
        merged[key] = overlay(below[key], value) if both_tables else value
    return merged


def _explained(section: tuple[str, ...], problem: Any) -> str:
    key = ".".join(str(part) for part in (*section, *problem["loc"]) if part != "[key]")
    if problem["type"] == "extra_forbidden":
        return f"There is no setting {key}. They are listed in docs/configuration.md."
    value = "" if isinstance(problem["input"], dict) else f" cannot be {problem['input']!r}"
    return f"The setting {key}{value}: {problem['msg'].removeprefix('Value error, ')}."
