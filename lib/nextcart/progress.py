"""Progress, on stderr."""

from collections.abc import Mapping
from typing import Any

from rich.console import Console

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def stage_line(stage: str, seconds: float | None, facts: Mapping[str, Any]) -> None:
    """Say that a stage is done, with its plain facts and its notes. `seconds` is None if it was reused."""
    plain = {name.replace("_", " "): value for name, value in facts.items() if not isinstance(value, dict | list)}
    told = (f"{name} {value:,}" if isinstance(value, int) else f"{name} {value}" for name, value in plain.items())
    console.print(f"{stage:<13}{'reused' if seconds is None else f'{seconds:.1f} s':>9}   {', '.join(told)}")
    for note in facts.get("notes", []):
        console.print(f"{'':25}{note}", style="yellow")
