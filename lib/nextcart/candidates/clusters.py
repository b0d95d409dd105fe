"""Session clusters: they propose the popular items of the clusters nearest to the session."""

import numpy as np

from nextcart.candidates.embeddings import centres, cosines
from nextcart.candidates.source import Advice, Index, Query
from nextcart.settings.schema import Candidates
from nextcart.sparse import Rows, spread, top

NEAREST = 3
SHARPNESS = 10.0


class SessionClusters:
    def __init__(self, name: str, index: Index, settings: Candidates) -> None:
        self._name, table = name, index[name]
        self._popular, self._centroids = table.links(), table.matrix("centroids", table.facts["dimensions"])
        self._vectors = index[table.facts["vectors"]].matrix("vectors", table.facts["dimensions"])

    def advise(self, query: Query) -> Advice:
        every = np.tile(np.arange(len(self._centroids)), (query.sessions.size, 1))
        clusters = Rows.of(every, every)
        closeness = cosines(centres(query.seeds, self._vectors), clusters, self._centroids)
        nearest = top(clusters.valued(np.exp(SHARPNESS * (closeness - 1))), NEAREST * (query.seeds.lengths > 0))
        features = {"cluster_closeness": nearest.sums()[:, None]}
        return Advice({self._name: spread(nearest, self._popular, query.width)}, lambda _: features)
