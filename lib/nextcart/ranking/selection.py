"""Keeping each action's most important features. The rankers are shared, so the rest are zero in that action's rows."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from nextcart.names import Action
from nextcart.ranking.forest import TARGET
from nextcart.ranking.table import EVEN, FEATURES, GROUP, POSITION, Examples
from nextcart.spark.cluster import map_partitions

TREES = 60
Selection = dict[str, list[str]]
"""By action, the features that it keeps. An action that is not named keeps them all."""


def select_features(table: DataFrame, names: list[str], count: int, seed: int) -> Selection:
    """Importance is a feature's total gain in a small LightGBM ranker of that action alone."""
    rows = table.where(EVEN).repartition(len(Action), TARGET).sortWithinPartitions(GROUP, POSITION)
    gains = map_partitions(rows, partial(_gains, seed), f"{TARGET} int, gains array<double>").collect()
    best = {
        Action(target).plural: np.argsort(gain[: len(names)], kind="stable")[::-1][:count] for target, gain in gains
    }
    return {action: [names[at] for at in sorted(places)] for action, places in best.items()}


def masked(table: DataFrame, names: list[str], selection: Selection) -> DataFrame:
    kept = [[name in selection.get(action.plural, names) for name in names] + [True] for action in Action]
    mask = F.array(*(F.lit(flags) for flags in kept))[F.col(TARGET)]
    return table.withColumn(FEATURES, F.zip_with(FEATURES, mask, lambda value, keep: F.when(keep, value).otherwise(0)))


def _gains(seed: int, table: pa.Table) -> Iterator[pa.RecordBatch]:
    import lightgbm

    for target in np.unique(table[TARGET]):
        rows = Examples.of(table.filter(table[TARGET].to_numpy() == target))
        settings = {"objective": "lambdarank", "max_bin": 63, "seed": seed, "deterministic": True, "verbosity": -1}
        booster = lightgbm.train(settings, lightgbm.Dataset(rows.features, rows.labels, group=rows.sizes), TREES)
        yield pa.record_batch({TARGET: np.array([target], np.int32), "gains": [booster.feature_importance("gain")]})
