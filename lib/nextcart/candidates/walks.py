"""A walk from each of the session's newest items. A sum cannot tell a candidate near all of them from one near one."""

import numpy as np

from nextcart.candidates.covisitation import HOP_LINKS, PRIOR
from nextcart.candidates.source import Advice, Chosen, Features, Index, Query
from nextcart.settings.schema import Candidates
from nextcart.sparse import Rows, locate, pull, spread, top, values_at, weighted_sums

FIRST_LINKS = 60
PEERS = 30
FAINT = 2e-4  # A chance below this counts little in a mean of logarithms.


class Walks:
    def __init__(self, name: str, index: Index, settings: Candidates) -> None:
        self._links, self._count = index[name].links(), settings.walks
        self._rarity = (1 / (index["items"]["events"] + PRIOR)).astype(np.float32)

    def advise(self, query: Query) -> Advice:
        return Advice({}, lambda chosen: self._describe(query, chosen) if self._count else {})

    def _describe(self, query: Query, chosen: Chosen) -> Features:
        seeds, width = query.seeds.firsts(self._count).shares(), query.width
        first = spread(Rows.of(seeds.columns[:, None], np.ones(len(seeds.columns))), self._links, width, FIRST_LINKS)
        second = spread(top(first, HOP_LINKS), self._links, width, HOP_LINKS).shares()

        # From here on there is a row for each walk, and a column for each of its session's candidates.
        candidates = np.repeat(chosen.items, seeds.lengths, axis=0)
        goals, walks = Rows.of(candidates, candidates), seeds._replace(columns=np.arange(first.size, dtype=np.int32))
        near, far = (values_at(locate(hop, goals, width), hop.values) for hop in (first.shares(), second))
        back = pull(goals, self._links, self._rare(second), width, HOP_LINKS)
        features = {}
        for name, flat in {"walk": (near + far) / 2, "walk_far": far, "walk_back": back}.items():
            chances = flat.reshape(candidates.shape)
            features[f"{name}_root"] = weighted_sums(walks, np.sqrt(chances))
            features[f"{name}_log"] = weighted_sums(walks, np.log(1 + chances / FAINT))
            features[f"{name}_last"] = weighted_sums(walks.firsts().shares(), chances)

        best = chosen.items[:, :PEERS]
        peers = Rows.of(best, np.broadcast_to(1 / (3 + np.arange(best.shape[1])), best.shape))
        for name, goal in {"shared_rare": self._rare(spread(seeds, self._links, width)), "peers": peers}.items():
            features[f"walk_{name}"] = pull(chosen.rows, self._links, goal, width, FIRST_LINKS).reshape(
                chosen.items.shape
            )
        return features

    def _rare(self, reached: Rows) -> Rows:
        """Meeting at a rare item says more than meeting at a popular one."""
        return reached.valued(reached.values * self._rarity[reached.columns])
