"""Training curves, measured the same way for every booster. SynapseML keeps no record of its own."""

import numpy as np

from nextcart.evaluation.metrics import Outcome
from nextcart.names import LIST_LENGTH, Action
from nextcart.ranking.ensemble import best_places
from nextcart.ranking.forest import Forest, Tree
from nextcart.ranking.table import Examples

TREES_PER_POINT = 10


def training_curves(boosters: dict[str, list[Tree]], table: Examples) -> dict[str, list[float]]:
    """Each booster's NDCG on the validation rows, after every TREES_PER_POINT trees."""
    rows = table.where(table.validation)
    matrix, own = np.ascontiguousarray(rows.features.T), (rows.targets, np.arange(len(rows.targets)))
    filled = np.arange(rows.sizes.max()) < rows.sizes[:, None]
    right, padded = np.zeros(filled.shape, bool), np.zeros(filled.shape, np.float32)
    right[filled] = rows.labels
    curves: dict[str, list[float]] = {name: [] for name in boosters}
    for name, trees in boosters.items():
        scores = rows.handicaps.copy()
        for first in range(0, len(trees), TREES_PER_POINT):
            forest = Forest.of(trees[first : first + TREES_PER_POINT], target=len(matrix) - 1)
            scores += forest.scores(matrix, list(Action))[own]
            padded[filled] = 1 + scores - scores.min()
            hits = np.take_along_axis(right, best_places(padded, LIST_LENGTH), axis=1)
            curves[name].append(round(Outcome(hits, right.sum(axis=1)).ndcg, 5))
    return curves
