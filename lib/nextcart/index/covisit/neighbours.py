"""The neighbour table: for each item, its neighbours, strongest first, with one weight for each view."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nextcart.index.tables import Table, packed_column
from nextcart.names import ITEM, Action
from nextcart.settings.schema import Covisit, View
from nextcart.sparse import Rows

UNIT = 4096.0
"""A pair's weight is rounded to whole 1/UNITs, so that sums are exact and do not depend on their order."""
PRIOR = 2 * UNIT
"""Added below a neighbour's share of a view, so that a single sighting is no certainty."""
MAX_LENGTH = 65_535
"""A longer session weighs as one of this length."""
SCHEMA = f"{ITEM} int, neighbours binary, strengths binary, weights binary"


class Counting(NamedTuple):
    """What to count, for either engine."""

    settings: Covisit
    start: int
    end: int
    """The log's period. Ages are measured from its end."""
    allowance: float
    """An item with `n` events keeps at most `allowance * ceil(sqrt(n))` neighbours."""

    @classmethod
    def within_budget(cls, settings: Covisit, start: int, end: int, roots: int) -> "Counting":
        """`roots` is the sum of `ceil(sqrt(n))` over all items."""
        pair_bytes = 4 + 4 + 2 * len(settings.views)
        return cls(settings, start, end, settings.max_megabytes * 2**20 / pair_bytes / max(roots, 1))

    @property
    def views(self) -> list[View]:
        return list(self.settings.views.values())

    @property
    def span(self) -> int:
        return max(view.span for view in self.views)

    @property
    def actions(self) -> list[int]:
        return [int(action) for action in Action if action.word in self.settings.actions]

    @property
    def period(self) -> int:
        return max(self.end - self.start, 1)


def neighbour_rows(items: np.ndarray, links: Rows, weights: np.ndarray) -> pa.RecordBatch:
    """Pack some items' neighbours. Weights are narrowed to the top half of a float32, which is within 0.4%."""
    narrow = ((weights.view(np.uint32) + 0x8000) >> 16).astype(np.uint16)
    packed = [packed_column(links.offsets, values) for values in (links.columns, links.values, narrow)]
    return pa.RecordBatch.from_arrays(
        [pa.array(items, pa.int32()), *packed], [ITEM, "neighbours", "strengths", "weights"]
    )


def weights_of(table: Table) -> np.ndarray:
    """The narrowed weights: a row for each link, a column for each view."""
    return table.matrix("weights", len(table.facts["views"]), np.uint16)


def widened(narrow: np.ndarray) -> np.ndarray:
    return (narrow.astype(np.uint32) << 16).view(np.float32)
