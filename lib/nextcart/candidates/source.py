"""What every source is given, and what it answers."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

import numpy as np

from nextcart.candidates.visits import Visits
from nextcart.index.tables import Table
from nextcart.kernels import kernel
from nextcart.logs.batch import Sessions
from nextcart.settings.schema import Candidates
from nextcart.sparse import Rows

Index = Mapping[str, Table]

Features = dict[str, np.ndarray]
"""By name: a matrix with a row for each session and a column for each candidate, or one column for them all."""


class Chosen(NamedTuple):
    """The candidates, best first by the first stage. Every session has as many."""

    rows: Rows
    items: np.ndarray
    """The same as a matrix."""


class Query(NamedTuple):
    """A batch of sessions, of known items only."""

    sessions: Sessions
    visits: Visits
    seeds: Rows
    """Each session's newest distinct items, newest first, with weights that sum to 1."""
    width: int
    """The size of the item dictionary."""

    @classmethod
    def of(cls, sessions: Sessions, seeds: int, width: int) -> "Query":
        visits = Visits.of(sessions, width)
        return cls(sessions, visits, visits.rows.where(visits.details["items_since_last"] < seeds).shares(), width)

    def mean_of(self, by_item: np.ndarray) -> np.ndarray:
        """A column with each session's weighted mean of a value of its items."""
        return self.seeds.valued(self.seeds.values * by_item[self.seeds.columns]).sums()[:, None]

    def share_in_group(self, groups: np.ndarray, chosen: Chosen) -> np.ndarray:
        """How much of each session is in each candidate's group. `groups` has an item's, or 0 for none."""
        return _share_in_group(self.seeds, groups, chosen.items)


class Advice(NamedTuple):
    proposals: dict[str, Rows]
    """Scored items for each session. A proposal's name is that of its vote in the settings, and of its feature."""
    describe: Callable[[Chosen], Features]


class Source(Protocol):
    """`name` is that of its own table in the index."""

    def __init__(self, name: str, index: Index, settings: Candidates) -> None: ...

    def advise(self, query: Query) -> Advice: ...


@kernel
def of_best(scores: np.ndarray) -> np.ndarray:
    """Each candidate's score as a share of its session's highest."""
    shares = np.empty_like(scores)
    for session in range(len(scores)):
        highest = scores[session].max() + np.float32(1e-30)
        for at in range(scores.shape[1]):
            shares[session, at] = scores[session, at] / highest
    return shares


@kernel
def _share_in_group(seeds: Rows, groups: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    shares, theirs = np.zeros(candidates.shape, np.float32), np.empty(candidates.shape[1], groups.dtype)
    for session in range(len(candidates)):
        for at in range(len(theirs)):
            theirs[at] = groups[candidates[session, at]]
        for seed in range(seeds.offsets[session], seeds.offsets[session + 1]):
            group = groups[seeds.columns[seed]]
            for at in range(len(theirs) if group else 0):
                shares[session, at] += seeds.values[seed] * (theirs[at] == group)
    return shares
