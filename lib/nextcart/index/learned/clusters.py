"""KMeans on session vectors, and each cluster's popular items."""

import numpy as np
from scipy import sparse

from nextcart.index.learned.study import Learnt, Study, link_columns
from nextcart.settings.sources import Clusters
from nextcart.sparse import Rows, spread, top, unit

SESSIONS_PER_CLUSTER = 50  # At least.
ITEMS_PER_CLUSTER = 100


def learn(study: Study, settings: Clusters) -> Learnt:
    import faiss

    sessions, table = study.sessions, study.index[settings.vectors]
    dimensions, ones = table.facts["dimensions"], np.ones(len(sessions.items), np.float32)
    vectors = unit(
        sparse.csr_array((ones, sessions.items, sessions.offsets)) @ table.matrix("vectors", dimensions)[study.seen]
    )
    count = max(1, min(settings.count, sessions.size // SESSIONS_PER_CLUSTER))
    kmeans = faiss.Kmeans(
        dimensions,
        count,
        niter=10,
        spherical=True,
        seed=study.seed,
        min_points_per_centroid=1,
        max_points_per_centroid=100,
    )
    kmeans.train(vectors)

    members = Rows.grouped(
        kmeans.assign(vectors)[1], np.arange(sessions.size), study.recency(settings.half_life), count
    )
    popular = spread(members, Rows(sessions.offsets, study.seen[sessions.items], ones), study.width)
    columns = {"centroids": kmeans.centroids} | link_columns(top(popular, ITEMS_PER_CLUSTER).shares())
    return Learnt(count, columns, {"vectors": settings.vectors, "dimensions": dimensions})
