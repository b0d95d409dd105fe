"""Which of a log's columns and words mean what."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any
from unicodedata import normalize

from nextcart.errors import InputError
from nextcart.home import packaged_toml
from nextcart.names import DESCRIPTION, ITEM, SESSION, TIME, USER, Action
from nextcart.settings.logs import ActionWords, Columns

SEPARATORS = ",;\t|"
REQUIRED = (ITEM, SESSION, TIME)
EPOCH_UNITS = {"s": (1e11, 1e3), "ms": (1e14, 1.0), "us": (1e17, 1e-3), "ns": (1e20, 1e-6)}
"""From 1973 on, a time's size gives its unit. Each has the size that it stays below, and its milliseconds."""


def plain(word: object) -> str:
    """A word without case, spaces or punctuation. A whole number is the same as `1` and as `1.0`."""
    return re.sub(r"\.0+$|[\W_]+", "", normalize("NFKC", str(word)).casefold().strip())


def match_columns(names: Sequence[str], chosen: Columns) -> dict[str, int]:
    """The position of each of an event's fields that is among these names."""
    known = [plain(name) for name in names]
    positions = {}
    for field, usual in _usual()["columns"].items():
        wanted = getattr(chosen, field)
        if wanted in names:
            positions[field] = names.index(wanted)
        elif found := [name for name in map(plain, [wanted] if wanted else usual) if name in known]:
            positions[field] = known.index(found[0])
    return positions


def require_columns(file: str, names: Sequence[str], chosen: Columns, required: Sequence[str]) -> dict[str, int]:
    positions = match_columns(names, chosen)
    required = [field for field in required if field != SESSION or USER not in positions]
    listed = ", ".join(name[:40] for name in names[:40])
    for field, wanted in sorted(chosen, key=lambda choice: choice[0] != ITEM):
        if field not in positions and (field in required or (wanted and field not in DESCRIPTION)):
            raise InputError(
                f"{file} has no {field} column{f' named {wanted}' if wanted else ''}. It has: {listed}.\n"
                f"Name it with --set input.columns.{field}=NAME"
                + ", or its users' with --set input.columns.user=NAME"
                * (field == SESSION)
            )
        if field in positions and names.count(names[positions[field]]) > 1:
            raise InputError(f"{file} has two columns named {names[positions[field]]}. Rename one of them.")
    return positions


def action_words(chosen: ActionWords) -> dict[str, Action]:
    """The action that each plain word stands for. The user's words win over the usual ones."""
    layers = (_usual()["actions"], chosen.model_dump())
    return {plain(word): action for layer in layers for action in Action for word in layer[action.word]}


def layouts() -> dict[str, dict[str, list[str]]]:
    return dict(_usual()["layouts"])


def partition_names() -> list[str]:
    return [plain(name) for name in _usual()["partitions"]["day"]]


def blank_words() -> list[str]:
    return list(_usual()["descriptions"]["blank"])


@cache
def _usual() -> dict[str, Any]:
    return packaged_toml("log")
