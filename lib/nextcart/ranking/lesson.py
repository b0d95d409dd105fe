"""What every ranker's training takes and gives."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import ArrayType, FloatType

from nextcart.logs.split import OWNER
from nextcart.ranking.table import FEATURES, GROUP, POSITION, Examples, feature_matrix
from nextcart.spark.cluster import Cluster, on_executor
from nextcart.storage import Location

Result = TypeVar("Result")

ROWS_PER_WORKER = 250_000  # With fewer, workers spend their time waiting for each other.
GROUPS_FOR_TWO_WORKERS = 2000  # Enough for each to get validation rows.


class Lesson(NamedTuple):
    spark: SparkSession
    table: Location
    rows: int
    groups: int
    cluster: Cluster
    seed: int

    def workers(self, most: int) -> int:
        """How many workers to train on. It is never more than can run at once, which would hang."""
        if self.groups < GROUPS_FOR_TWO_WORKERS:
            return 1
        return min(most, max(2, self.rows // ROWS_PER_WORKER))

    def by_session(self, workers: int, vectors: bool) -> DataFrame:
        """A partition for each worker, with whole sessions in a fixed order, and FEATURES as vectors or as arrays."""
        # Given a count, adaptive execution does not merge partitions, and SynapseML would wait forever if it did.
        rows = self.spark.read.parquet(self.table.url).repartition(workers, OWNER).sortWithinPartitions(GROUP, POSITION)
        schema = rows.drop(FEATURES).schema.add(FEATURES, VectorUDT() if vectors else ArrayType(FloatType()))
        return rows.mapInArrow(partial(_unpacked, vectors), schema)

    def in_one_task(self, work: Callable[[Examples], Result]) -> Result:
        """Have one executor read the whole table, which `rankers.max_rows` keeps small enough."""
        return on_executor(self.spark, lambda table: work(Examples.of(table.read_parquet())), self.table)


class Trained(NamedTuple):
    model: str
    """In the ranker's own format."""
    trainer: str
    workers: int


def _unpacked(vectors: bool, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        matrix, size = feature_matrix(batch[FEATURES]), len(batch)
        features = pa.ListArray.from_arrays(np.arange(size + 1, dtype=np.int32) * matrix.shape[1], matrix.ravel())
        if vectors:  # As Spark stores a dense one. Its own `array_to_vector` boxes every number.
            sparse = [pa.nulls(size, pa.int32()), pa.nulls(size, pa.list_(pa.int32()))]
            fields = [np.ones(size, np.int8), *sparse, features.cast(pa.list_(pa.float64()))]
            features = pa.StructArray.from_arrays(fields, VectorUDT.sqlType().names)
        yield batch.drop_columns(FEATURES).append_column(FEATURES, features)
