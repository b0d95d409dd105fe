"""Running work whose tasks wait for each other, on a cluster that can lose executors."""

import threading
from collections.abc import Callable
from typing import TypeVar
from uuid import uuid4

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from nextcart.errors import NextcartError
from nextcart.progress import console

Result = TypeVar("Result")

ATTEMPTS = 3
CHECK_SECONDS = 1


def surviving(spark: SparkSession, name: str, work: Callable[[], Result]) -> Result:
    """Start again when an executor is lost. Spark's own retry would wait forever for as many slots as before."""
    context = spark.sparkContext
    for _ in range(ATTEMPTS):
        tag, executors, finished = f"nextcart-{uuid4().hex}", _executors(spark), threading.Event()
        watcher = threading.Thread(target=_cancel_on_loss, args=(spark, executors, tag, finished), daemon=True)
        context.addJobTag(tag)
        watcher.start()
        try:
            return work()
        except (Py4JError, PySparkException):
            finished.wait(3 * CHECK_SECONDS)  # A task can fail before the driver hears that its executor is gone.
            if executors <= _executors(spark):
                raise
            console.print(f"An executor was lost while {name} trained. Starting it again on those that are left.")
        finally:
            finished.set()
            watcher.join()
            context.removeJobTag(tag)
    raise NextcartError(
        f"Executors were lost each of the {ATTEMPTS} times that {name} trained.\n"
        "If they ran out of memory, raise spark.executor.memoryOverhead or lower rankers.max_rows."
    )


def _cancel_on_loss(spark: SparkSession, executors: set[str], tag: str, finished: threading.Event) -> None:
    while not finished.wait(CHECK_SECONDS):
        if not executors <= _executors(spark):
            spark.sparkContext.cancelJobsWithTag(tag)


def _executors(spark: SparkSession) -> set[str]:
    context = spark.sparkContext._jsc.sc()
    return set() if context.isLocal() else set(context.getExecutorIds().mkString(" ").split())
