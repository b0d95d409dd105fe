"""Item vectors: they propose each item's nearest, and describe a candidate by its cosines to the session."""

import numpy as np

from nextcart.candidates.source import Advice, Chosen, Features, Index, Query
from nextcart.kernels import summing_kernel
from nextcart.settings.schema import Candidates
from nextcart.sparse import Rows, spread, unit, weighted_sums


class Embedding:
    def __init__(self, name: str, index: Index, settings: Candidates) -> None:
        self._name, table = name, index[name]
        self._links, self._vectors = table.links(), table.matrix("vectors", table.facts["dimensions"])

    def advise(self, query: Query) -> Advice:
        proposals = spread(query.seeds, self._links, query.width)
        return Advice({self._name: proposals}, lambda chosen: self._describe(query, chosen))

    def _describe(self, query: Query, chosen: Chosen) -> Features:
        whole, last = (
            cosines(centres(seeds, self._vectors), chosen.rows, self._vectors).reshape(chosen.items.shape)
            for seeds in (query.seeds, query.seeds.firsts())
        )
        lead = whole - np.add.reduce(whole, 1, keepdims=True) / chosen.items.shape[1]
        return {f"{self._name}_session": whole, f"{self._name}_last": last, f"{self._name}_session_lead": lead}


def centres(rows: Rows, vectors: np.ndarray) -> np.ndarray:
    """The direction of each row's weighted sum of vectors, or zeros."""
    return unit(weighted_sums(rows, vectors))


@summing_kernel
def cosines(directions: np.ndarray, rows: Rows, vectors: np.ndarray) -> np.ndarray:
    """Between each row's direction and its items. Unlike a BLAS product, it is the same in a batch of any size."""
    found = np.empty(len(rows.columns), np.float32)
    for row in range(len(directions)):
        for at in range(rows.offsets[row], rows.offsets[row + 1]):
            direction, vector, total = directions[row], vectors[rows.columns[at]], np.float32(0)
            for axis in range(len(vector)):
                total += direction[axis] * vector[axis]
            found[at] = total
    return found
