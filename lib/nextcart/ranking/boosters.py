"""What every booster's training takes and gives."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import DataFrame

from nextcart.ranking.table import VALIDATION, Examples, by_session
from nextcart.settings.schema import Booster
from nextcart.spark.cluster import Cluster, map_partitions

ROWS_PER_WORKER = 250_000  # With fewer, workers spend their time waiting for each other.
GROUPS_FOR_TWO_WORKERS = 2000  # Enough for each to get validation rows.


class Lesson(NamedTuple):
    table: DataFrame
    rows: int
    groups: int
    cluster: Cluster
    seed: int

    def workers(self, most: int) -> int:
        """How many workers to train on. It is never more than can run at once, which would hang."""
        if self.groups < GROUPS_FOR_TWO_WORKERS:
            return 1
        return min(most, max(2, self.rows // ROWS_PER_WORKER))


class Trained(NamedTuple):
    model: str
    """In the booster's own format."""
    trainer: str
    workers: int


Trainer = Callable[[Lesson, Booster], Trained]


def fit_in_one_task(table: DataFrame, fit: Callable[[Examples, Examples], str]) -> str:
    """Gather the table on one executor, and give `fit` its training and its validation rows."""

    def model(rows: pa.Table) -> Iterator[pa.RecordBatch]:
        held_out = rows[VALIDATION].to_numpy()
        yield pa.record_batch({"model": [fit(Examples.of(rows.filter(~held_out)), Examples.of(rows.filter(held_out)))]})

    return str(map_partitions(by_session(table, 1), model, "model string").collect()[0].model)
