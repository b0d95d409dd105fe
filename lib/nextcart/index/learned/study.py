"""What every learner is given, and what it answers."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from nextcart.index.tables import Table, packed_column
from nextcart.logs.batch import Sessions
from nextcart.names import ITEM
from nextcart.sparse import Rows


@dataclass(frozen=True)
class Study:
    sessions: Sessions
    """The newest sessions, oldest first. Their items are places in `seen`."""
    seen: np.ndarray
    """The dictionary's numbers of the items in them. Learners see no other item, so none can sway the result."""
    index: dict[str, Table]
    earlier: Table | None
    """The same learner's table for an earlier part of the log, to start from."""
    seed: int

    @classmethod
    def of(cls, sessions: Sessions, index: dict[str, Table], earlier: Table | None, seed: int) -> "Study":
        seen, places = np.unique(sessions.items, return_inverse=True)
        return cls(sessions._replace(items=places.astype(np.int32)), seen.astype(np.int32), index, earlier, seed)

    @property
    def width(self) -> int:
        """The size of the item dictionary."""
        return len(self.index["items"]["events"])

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.sessions.items)

    @property
    def lately(self) -> np.ndarray:
        """Each item's recent clicks a day, and never quite none."""
        return self.index["items"]["item_clicks_per_day_7d"][self.seen] + np.float32(0.01)

    def recency(self, half_life: int) -> np.ndarray:
        """A weight for each session, which is 1 at the index's end."""
        ages = self.index["items"].facts["end"] - self.sessions.times[self.sessions.offsets[1:] - 1]
        return 0.5 ** (ages / half_life).clip(0, 30)

    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Each item, and the different one that came next."""
        first = np.flatnonzero(self.sessions.steps_back)
        before, after = self.sessions.items[first], self.sessions.items[first + 1]
        return before[before != after], after[before != after]

    def warm(self, fresh: np.ndarray) -> np.ndarray:
        """Fresh vectors, replaced by the earlier table's where it has one."""
        if self.earlier is None:
            return fresh
        old = self.earlier.matrix("vectors", self.earlier.facts["dimensions"])[self.seen]
        return np.where(old.any(axis=1, keepdims=True), old * self.earlier["length"][self.seen, None], fresh)

    def epochs(self, wanted: int) -> int:
        """A warm start needs a third of the passes."""
        return wanted if self.earlier is None else -(-wanted // 3)


class Learnt(NamedTuple):
    """A table: `columns[name]` is an array with a number for each row, a matrix, or offsets and values."""

    rows: int
    columns: dict[str, Any]
    facts: dict[str, Any]

    def shard(self, first: int, stop: int) -> pa.Table:
        columns = {ITEM: pa.array(np.arange(first, stop, dtype=np.int32))}
        for name, column in self.columns.items():
            if isinstance(column, tuple):
                offsets = column[0][np.arange(first, stop + 1).clip(max=len(column[0]) - 1)]
                columns[name] = packed_column(offsets - offsets[0], column[1][offsets[0] : offsets[-1]])
            elif column.ndim == 2:
                columns[name] = packed_column(np.arange(stop - first + 1), column[first:stop])
            else:
                columns[name] = pa.array(column[first:stop])
        return pa.table(columns)


def link_columns(links: Rows, prefix: str = "") -> dict[str, Any]:
    """The two columns that `Table.links` reads."""
    return {f"{prefix}neighbours": (links.offsets, links.columns), f"{prefix}strengths": (links.offsets, links.values)}
