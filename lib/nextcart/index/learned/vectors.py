"""Item vectors as a table, with each item's nearest by faiss."""

import math
from typing import Any

import numpy as np

from nextcart.index.learned.study import Learnt, Study, link_columns
from nextcart.sparse import Rows, offsets_of, top, unit

NEAREST = 60
KEPT = 30
SHARPNESS = 8.0
EXACT_UP_TO = 5000
PROBES = 12


def vector_table(study: Study, vectors: np.ndarray, queries: np.ndarray | None = None, **facts: Any) -> Learnt:
    """An item's links are its nearest, or the nearest to its query, favouring those that are popular lately."""
    directions = unit(vectors)
    cosines, places = nearest(directions, directions if queries is None else unit(queries), NEAREST, study.seed)
    found = (places >= 0) & (places != np.arange(len(places))[:, None]) & directions.any(axis=1, keepdims=True)
    strengths = np.exp(SHARPNESS * (cosines[found] - 1)) * study.lately[places[found]] ** 0.5
    offsets = offsets_of(_by_item(study, found.sum(axis=1)))
    links = top(Rows(offsets, study.seen[places[found]], strengths.astype(np.float32)), KEPT)
    lengths = np.linalg.norm(vectors, axis=1).astype(np.float32)
    columns = {"vectors": _by_item(study, directions), "length": _by_item(study, lengths)}
    return Learnt(study.width, columns | link_columns(links.shares()), {"dimensions": vectors.shape[1], **facts})


def nearest(vectors: np.ndarray, queries: np.ndarray, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Each query's highest inner products and their places, or -1. It is exact for a small catalogue."""
    import faiss

    cells = int(2 * math.sqrt(len(vectors)))
    layout = "Flat" if len(vectors) <= EXACT_UP_TO else f"IVF{cells},Flat"
    index: Any = faiss.index_factory(vectors.shape[1], layout, faiss.METRIC_INNER_PRODUCT)
    if not index.is_trained:
        index.nprobe, index.cp.seed, index.cp.min_points_per_centroid = PROBES, seed, 1
        index.train(vectors)
    index.add(vectors)
    return index.search(queries, min(count, len(vectors)))


def _by_item(study: Study, values: np.ndarray) -> np.ndarray:
    spread = np.zeros((study.width, *values.shape[1:]), values.dtype)
    spread[study.seen] = values
    return spread
