"""The shop's rules for its lists, with the files of items that they name."""

import csv
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nextcart.errors import InputError
from nextcart.index.ids import ItemIds
from nextcart.logs.vocabulary import SEPARATORS, match_columns
from nextcart.model.folder import Recipe
from nextcart.names import ITEM
from nextcart.outputs import parquet_columns
from nextcart.settings.logs import Columns
from nextcart.settings.schema import Rules
from nextcart.storage import Location


class Policy(NamedTuple):
    rules: Rules
    blocked: pa.Array
    allowed: pa.Array | None

    @classmethod
    def of(cls, recipe: Recipe, given: Rules, locate: Callable[[str], Location] = Location.of) -> "Policy":
        """Each rule that is `given` replaces the one that the model was trained with."""
        rules = recipe.rules.model_copy(update={name: getattr(given, name) for name in given.model_fields_set})

        def ids(listed: list[str] | None, file: str | None) -> pa.Array:
            return pa.array(
                (listed or []) + (read_ids(locate(file), recipe.input.columns) if file else []), pa.string()
            )

        limited = rules.allowed is not None or rules.allowed_file
        allowed = ids(rules.allowed, rules.allowed_file) if limited else None
        return cls(rules, ids(rules.blocked, rules.blocked_file), allowed)

    @classmethod
    def none(cls) -> "Policy":
        return cls(Rules(), pa.array([], pa.string()), None)

    @property
    def files(self) -> list[str]:
        return [file for file in (self.rules.blocked_file, self.rules.allowed_file) if file]

    def listable(self, ids: ItemIds) -> np.ndarray | None:
        """Whether each item of the dictionary may be listed, or None if all may."""
        if self.allowed is None and not len(self.blocked):
            return None
        listable = np.full(len(ids) + 1, self.allowed is None)  # The last place takes the unknown ids.
        if self.allowed is not None:
            listable[ids.numbers(self.allowed)] = True
        listable[ids.numbers(self.blocked)] = False
        if not listable[:-1].any():
            raise InputError(
                "The rules leave no item that the model knows. Are their ids of the same kind as the log's?"
            )
        return listable[:-1]


def read_ids(file: Location, columns: Columns) -> list[str]:
    """One id a line, or the item column of a CSV or Parquet file."""

    def place(names: list[str]) -> int | None:
        return (match_columns(names, Columns()) | match_columns(names, columns)).get(ITEM)

    if file.head(4) == b"PAR1":
        if (at := place(names := parquet_columns(file))) is None and len(names) != 1:
            raise InputError(f"{file} is cut short, or has no item column.")
        batches = file.parquet_batches([names[at or 0]])
        return [id for batch in batches for id in batch[0].cast(pa.string()).drop_null().to_pylist()]
    lines = [line for line in file.lines() if line.strip()]
    if any("\ufffd" in line or "\0" in line for line in lines):
        raise InputError(f"{file} is neither Parquet nor text in UTF-8.")
    for separator in SEPARATORS:
        if (at := place(next(csv.reader(lines[:1], delimiter=separator), []))) is not None:
            return [row[at].strip() for row in csv.reader(lines[1:], delimiter=separator) if len(row) > at]
    return [row[0].strip() for row in csv.reader(lines, delimiter="\x1f")]
