"""ProNE (Zhang et al., 2019) on the next-click graph: a sparse factorisation, then a spectral filter."""

import numpy as np
from scipy import sparse
from scipy.special import iv
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from nextcart.index.learned.study import Learnt, Study
from nextcart.index.learned.vectors import vector_table
from nextcart.settings.sources import ProNE
from nextcart.sparse import unit

NOISE_POWER = 0.75
BAND_CENTRE = 0.2
BAND_WIDTH = 0.5


def learn(study: Study, settings: ProNE) -> Learnt:
    size, (before, after) = len(study.seen), study.pairs()
    forward = sparse.csr_array((np.ones(len(before), np.float32), (before, after)), shape=(size, size))
    # Without its reverse edges, an item that only ever ends sessions would have no vector.
    graph = forward + np.float32(settings.backward) * forward.T
    vectors = np.zeros((size, settings.dimensions), np.float32)
    if graph.nnz:
        found = _filtered(graph, _factorised(graph, min(settings.dimensions, size), study.seed), settings.order)
        vectors[:, : found.shape[1]] = found
    return vector_table(study, vectors)


def _factorised(graph: sparse.csr_array, dimensions: int, seed: int) -> np.ndarray:
    """The SVD of each edge's log odds against a random edge."""
    odds = normalize(graph, "l1")
    noise = np.asarray(odds.sum(axis=0)).ravel() ** NOISE_POWER
    odds.data = np.log(odds.data / (noise / noise.sum())[odds.indices])
    left, values, _ = randomized_svd(odds, dimensions, n_iter=3, random_state=seed)
    return unit(left * np.sqrt(values))


def _filtered(graph: sparse.csr_array, vectors: np.ndarray, order: int) -> np.ndarray:
    """A Gaussian filter on the graph's spectrum, as a Chebyshev series, then whitening."""
    identity = sparse.eye_array(graph.shape[0], dtype=np.float32, format="csr")
    looped = graph + identity
    shifted = np.float32(1 - BAND_CENTRE) * identity - normalize(looped, "l1")
    previous, current = vectors, 0.5 * (shifted @ (shifted @ vectors)) - vectors
    series = float(iv(0, BAND_WIDTH)) * previous - 2 * float(iv(1, BAND_WIDTH)) * current
    for term in range(2, order):
        previous, current = current, shifted @ (shifted @ current) - 2 * current - previous
        series += 2 * (-1) ** term * float(iv(term, BAND_WIDTH)) * current
    smooth = unit(looped @ (vectors - series))
    squares, axes = np.linalg.eigh(smooth.T @ smooth)
    return smooth @ (axes * squares.clip(1e-6) ** -0.25)
