"""The arguments that several commands take."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from nextcart.settings.schema import Settings

Log = Annotated[str, Argument(help="Events as Parquet, CSV or JSONL: a file, a folder, a glob or table:NAME.")]
RunIn = Annotated[str, Argument(help="The folder that train wrote.")]
RunOut = Annotated[str, Option(metavar="RUN", help="The folder for the model and the run's files.")]
FileOut = Annotated[str, Option(metavar="FILE", help="The .parquet or .csv file to write.")]
Preset = Annotated[str, Option(help="fast, default or full.")]
Config = Annotated[str | None, Option(metavar="FILE", help="A TOML file of settings.")]
Items = Annotated[str | None, Option(metavar="FILE", help="Each item's category, brand and price.")]
Assignments = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="One setting. Repeat it for more.")]
Since = Annotated[str | None, Option(metavar="TIME", help="Read from this date or time, or the last days, as in 28d.")]
Until = Annotated[str | None, Option(metavar="TIME", help="Read up to this date or time, and not including it.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


def given(config: str | None, assignments: list[str] | None, **window: str | None) -> Mapping[str, Any]:
    from nextcart.settings.layers import given_layer, overlay

    bounds = {name: bound for name, bound in window.items() if bound}
    return overlay(given_layer(config, assignments or []), {"window": bounds} if bounds else {})


def settings_of(preset: str, config: str | None, assignments: list[str] | None, **window: str | None) -> "Settings":
    from nextcart.settings.layers import load_settings

    return load_settings(preset, given(config, assignments, **window))
