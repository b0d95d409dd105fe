"""A walk from each of the session's newest items. A sum cannot tell a candidate near all of them from one near one."""

import numpy as np

from nextcart.candidates.covisitation import HOP_LINKS, PRIOR
from nextcart.candidates.source import Advice, Chosen, Features, Index, Query
from nextcart.settings.schema import Candidates
from nextcart.sparse import Rows, pull, spread, top, values_of, weighted_sums

FIRST_LINKS = 60
PEERS = 30
PEER_WEIGHTS = 1 / (3 + np.arange(PEERS))[None]
MEANS = [f"{walk}_{mean}" for walk in ("walk", "walk_far", "walk_back") for mean in ("root", "log", "last")]
FAINT = 2e-4  # A chance below this counts little in a mean of logarithms.


class Walks:
    def __init__(self, name: str, index: Index, settings: Candidates) -> None:
        self._links, self._count = index[name].links(), settings.walks
        self._rarity = (1 / (index["items"]["events"] + PRIOR)).astype(np.float32)

    def advise(self, query: Query) -> Advice:
        return Advice({}, lambda chosen: self._describe(query, chosen) if self._count else {})

    def _describe(self, query: Query, chosen: Chosen) -> Features:
        seeds, width = query.seeds.firsts(self._count).shares(), query.width
        starts = Rows(np.arange(len(seeds.columns) + 1), seeds.columns, np.ones(len(seeds.columns), np.float32))
        first = spread(starts, self._links, width, FIRST_LINKS)
        second = spread(top(first, HOP_LINKS), self._links, width, HOP_LINKS).shares()

        # Each of these has a row for each walk, and a column for each of its session's candidates.
        goals = chosen.items.repeat(seeds.lengths, axis=0)
        near, far = values_of(goals, first.shares(), width), values_of(goals, second, width)
        back = pull(goals, self._links, self._rare(second), width, HOP_LINKS)

        chances = np.concatenate([(near + far) / 2, far, back], axis=1)
        walks = Rows(seeds.offsets, np.arange(first.size, dtype=np.int32), seeds.values)
        means = [
            weighted_sums(walks, np.sqrt(chances)),
            weighted_sums(walks, np.log(1 + chances / FAINT)),
            weighted_sums(walks.firsts().shares(), chances),
        ]
        by_name = np.array(means).reshape(len(means), seeds.size, -1, goals.shape[1]).transpose(2, 0, 1, 3)

        best = chosen.items[:, :PEERS]
        peers = Rows.of(best, PEER_WEIGHTS[:, : best.shape[1]].repeat(len(best), axis=0))
        shared = self._rare(spread(seeds, self._links, width))
        return dict(zip(MEANS, by_name.reshape(len(MEANS), *chosen.items.shape), strict=True)) | {
            "walk_shared_rare": pull(chosen.items, self._links, shared, width, FIRST_LINKS),
            "walk_peers": pull(chosen.items, self._links, peers, width, FIRST_LINKS),
        }

    def _rare(self, reached: Rows) -> Rows:
        """Meeting at a rare item says more than meeting at a popular one."""
        return reached.valued(reached.values * self._rarity.take(reached.columns))
