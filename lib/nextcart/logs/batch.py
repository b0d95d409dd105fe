"""Sessions as flat arrays: the form in which every kernel takes them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextcart.names import ACTIONS, ITEMS, SESSION, TIMES
from nextcart.sparse import Rows, offsets_of


class Sessions(NamedTuple):
    """Session `s` is the events from `offsets[s]` up to `offsets[s + 1]`, oldest first."""

    offsets: np.ndarray
    items: np.ndarray
    times: np.ndarray
    actions: np.ndarray

    @classmethod
    def from_arrow(cls, rows: pa.RecordBatch, numbers: Callable[[pa.Array], np.ndarray] = np.array) -> "Sessions":
        """Read rows of a session table. `numbers` turns its items into the dictionary's numbers."""
        times, actions = (np.array(rows[name].flatten()) for name in (TIMES, ACTIONS))
        return cls(_offsets(rows[ITEMS]), numbers(rows[ITEMS].flatten()), times, actions)

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> np.ndarray:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def owners(self) -> np.ndarray:
        """For each event, its session."""
        return np.repeat(np.arange(self.size), self.lengths)

    @property
    def positions(self) -> np.ndarray:
        """For each event, how many come before it in its session."""
        return np.arange(len(self.items)) - np.repeat(self.offsets[:-1], self.lengths)

    @property
    def steps_back(self) -> np.ndarray:
        """For each event, how many follow it in its session."""
        return (self.offsets[1:] - 1).repeat(self.lengths) - np.arange(len(self.items))

    def counts(self, marked: np.ndarray) -> np.ndarray:
        """How many of each session's events are marked."""
        return np.diff(offsets_of(marked)[self.offsets])

    def in_order(self) -> "Sessions":
        """With each session's events by time, then action, then item, as in the training log."""
        owners = self.owners
        if np.all((self.times[1:] > self.times[:-1]) | (owners[1:] != owners[:-1])):
            return self
        order = np.lexsort((self.items, self.actions, self.times, owners))
        return Sessions(self.offsets, self.items[order], self.times[order], self.actions[order])

    def where(self, kept: np.ndarray) -> "Sessions":
        """The same sessions with only some of their events."""
        return Sessions(offsets_of(kept)[self.offsets], self.items[kept], self.times[kept], self.actions[kept])


def oldest_first(sessions: pa.Table) -> pa.RecordBatch:
    """A whole session table, in an order that does not depend on its partitions."""
    dated = sessions.append_column("start", pc.list_element(sessions[TIMES], 0))
    return one_batch(dated.sort_by([("start", "ascending"), (SESSION, "ascending")]))


def one_batch(rows: pa.Table) -> pa.RecordBatch:
    return pa.record_batch([column.combine_chunks() for column in rows.columns], rows.schema)


def item_rows(lists: pa.ListArray) -> Rows:
    """Lists of item numbers as rows."""
    items = np.array(lists.flatten(), np.int32)
    return Rows(_offsets(lists), items, np.ones(len(items), np.float32))


def _offsets(lists: pa.ListArray) -> np.ndarray:
    return offsets_of(pc.list_value_length(lists).to_numpy())
