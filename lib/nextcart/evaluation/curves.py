"""Training curves, measured the same way for every booster. SynapseML keeps no record of its own."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from nextcart.evaluation.metrics import Outcome
from nextcart.names import LIST_LENGTH, Action
from nextcart.ranking.ensemble import best_places
from nextcart.ranking.forest import Forest
from nextcart.ranking.formats import FORMATS
from nextcart.ranking.table import EVEN, VALIDATION, Examples, by_session
from nextcart.spark.cluster import map_partitions

TREES_PER_POINT = 10


def training_curves(table: DataFrame, models: dict[str, str]) -> dict[str, list[float]]:
    """Each booster's NDCG on the validation rows, after every TREES_PER_POINT trees."""
    rows = by_session(table.where(VALIDATION).where(EVEN), 1)
    return dict(map_partitions(rows, partial(_curves, models), "booster string, curve array<double>").collect())


def _curves(models: dict[str, str], table: pa.Table) -> Iterator[pa.RecordBatch]:
    rows = Examples.of(table)
    matrix, targets = np.ascontiguousarray(rows.features.T), rows.features[:, -1].astype(int)
    filled = np.arange(rows.sizes.max()) < rows.sizes[:, None]
    right, padded = np.zeros(filled.shape, bool), np.zeros(filled.shape, np.float32)
    right[filled] = rows.labels
    for name, model in models.items():
        trees = [tree for tree in FORMATS[name].trees(model) if tree.splits]
        scores, curve = np.zeros(len(targets), np.float32), []
        for first in range(0, len(trees), TREES_PER_POINT):
            forest = Forest.of(trees[first : first + TREES_PER_POINT], target=len(matrix) - 1)
            scores += forest.scores(matrix, list(Action))[targets, np.arange(len(targets))]
            padded[filled] = 1 + scores - scores.min()
            hits = np.take_along_axis(right, best_places(padded, LIST_LENGTH), axis=1)
            curve.append(round(Outcome(hits, right.sum(axis=1)).ndcg, 5))
        yield pa.record_batch({"booster": [name], "curve": [curve]})
