"""The executors that a job has, and how to divide work among them."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import psutil
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from nextcart.errors import InputError, NextcartError
from nextcart.storage import Location

Task = TypeVar("Task")
Result = TypeVar("Result")

EXECUTOR_WAIT_SECONDS = 300
LEAST_TASK_BYTES = 1 << 29


@dataclass(frozen=True)
class Cluster:
    executors: int
    slots: int
    """Tasks that can run at once, on all executors together."""
    cores_per_executor: int
    task_bytes: int
    """The memory that a task may hold outside the JVM."""

    @classmethod
    def of(cls, spark: SparkSession) -> "Cluster":
        """The executors that are alive now, waiting for the first if need be."""
        context = spark.sparkContext._jsc.sc()
        profile = context.resourceProfileManager().defaultResourceProfile()
        deadline = time.monotonic() + EXECUTOR_WAIT_SECONDS
        while not (slots := context.maxNumConcurrentTasks(profile)):
            if time.monotonic() > deadline:
                raise NextcartError("Spark got no executor. Check that a worker has the memory and cores asked for.")
            if _allocates_dynamically(spark):
                spark.range(1).count()  # Only work brings an executor.
            time.sleep(0.2)
        executors = max(1, len(context.statusTracker().getExecutorInfos()) - 1)  # The driver is listed too.
        cores = slots * int(spark.conf.get("spark.task.cpus", None) or 1)
        if context.isLocal():
            memory = psutil.virtual_memory().total // 2
        else:
            memory = executors * context.getConf().getSizeAsMb("spark.executor.memoryOverhead", "0") << 20
        return cls(min(executors, slots), slots, max(1, cores // executors), max(memory // slots, LEAST_TASK_BYTES))

    def partitions(self, size: float, least: float, most: float) -> int:
        """Split work so that a part is between `least` and `most`, and no slot idles in the last wave."""
        if size <= most * self.slots:
            return max(1, min(self.slots, math.ceil(size / least)))
        return self.slots * math.ceil(size / (most * self.slots))


def refuse_dynamic_allocation(spark: SparkSession) -> None:
    if _allocates_dynamically(spark) and not spark.sparkContext._jsc.sc().isLocal():
        raise InputError(
            "The rankers need all their workers at once, and would wait forever under dynamic allocation.\n"
            "Start Spark with --conf spark.dynamicAllocation.enabled=false"
        )


def refuse_unshared(spark: SparkSession, file: Location) -> None:
    """Executors that cannot see the driver's file would each write to a disk of their own."""
    at_risk = file.is_local and not spark.sparkContext._jsc.sc().isLocal()
    if at_risk and not all(on_executors(spark, Location.exists, [file] * Cluster.of(spark).slots)):
        raise InputError(f"The executors cannot see {file.parent}. Use a shared disk or a URL such as s3a://.")


def on_executors(spark: SparkSession, work: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """Run a function on each of a few things, and bring back its small results."""
    partitions = min(len(tasks), 4 * spark.sparkContext.defaultParallelism)
    return spark.sparkContext.parallelize(tasks, partitions).map(work).collect() if tasks else []


def on_executor(spark: SparkSession, work: Callable[..., Result], *arguments: object) -> Result:
    """Call a function on an executor, so that the driver need not fetch the index."""
    return on_executors(spark, lambda given: work(*given), [arguments])[0]


def partition_keys(spark: SparkSession, count: int) -> list[int]:
    """For each of `count` partitions, a key that `repartition` sends to it. Keys 0, 1, 2... would collide."""
    keys = spark.range(0, 100 * count, numPartitions=1).select(F.col("id").cast("int"))
    keys = keys.withColumn("partition", F.pmod(F.hash("id"), F.lit(count)))
    chosen = {partition: key for key, partition in keys.collect()}
    return [chosen[partition] for partition in range(count)]


def map_partitions(frame: DataFrame, work: Callable[[pa.Table], Iterator[pa.RecordBatch]], schema: str) -> DataFrame:
    """Like `mapInArrow`, for work that needs a whole partition at once."""

    def whole(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        if received := list(batches):
            yield from work(pa.Table.from_batches(received))

    return frame.mapInArrow(whole, schema)


def _allocates_dynamically(spark: SparkSession) -> bool:
    return (spark.sparkContext.getConf().get("spark.dynamicAllocation.enabled") or "").lower() == "true"
