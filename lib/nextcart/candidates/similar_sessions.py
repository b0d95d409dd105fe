"""STAN: recent sessions that share items with this one vote for their own, most for those near what they share."""

import numpy as np

from nextcart.candidates.source import Advice, Chosen, Features, Index, Query
from nextcart.kernels import kernel
from nextcart.settings.schema import Candidates
from nextcart.sparse import Rows, spread, summed, top, values_of

REACH = 4.0  # The distance, in events, at which a vote counts half.


class SessionVotes:
    def __init__(self, name: str, index: Index, settings: Candidates) -> None:
        self._name, table = name, index[name]
        self._postings, self._stored, self._count = table.links(), table.links("session_"), table.facts["neighbours"]

    def advise(self, query: Query) -> Advice:
        similar = top(spread(query.seeds, self._postings, self._stored.size), self._count)
        votes = summed(Rows(*_votes(query.seeds, similar, self._stored)), query.width)

        def describe(chosen: Chosen) -> Features:
            # Squared, the few sessions that share several items outvote the many that share one.
            closest = spread(similar.valued(similar.values**2).shares(), self._stored, query.width)
            return {
                "closest_sessions_share": values_of(chosen.items, closest, query.width),
                "similar_sessions_found": similar.lengths[:, None],
            }

        return Advice({self._name: votes}, describe)


@kernel
def _votes(seeds: Rows, similar: Rows, stored: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    total = (stored.offsets[similar.columns + 1] - stored.offsets[similar.columns]).sum()
    offsets, filled = np.zeros(len(seeds.offsets), np.int64), 0
    items, votes = np.empty(total, np.int32), np.empty(total, np.float32)
    for row in range(len(offsets) - 1):
        for at in range(similar.offsets[row], similar.offsets[row + 1]):
            theirs = stored.columns[stored.offsets[similar.columns[at]] : stored.offsets[similar.columns[at] + 1]]
            shared = _newest_shared(seeds.columns[seeds.offsets[row] : seeds.offsets[row + 1]], theirs)
            for place in range(len(theirs)):
                items[filled], votes[filled] = theirs[place], similar.values[at] / (1 + abs(place - shared) / REACH)
                filled += 1
        offsets[row + 1] = filled
    return offsets, items, votes


@kernel
def _newest_shared(ours: np.ndarray, theirs: np.ndarray) -> int:
    """Where in their session the newest of our items stands."""
    for item in ours:
        for place in range(len(theirs)):
            if theirs[place] == item:
                return place
    return 0
