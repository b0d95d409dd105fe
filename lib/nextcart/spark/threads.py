"""Threads that would keep the driver's JVM alive after its job is done.

SynapseML starts a thread pool for each fit and never shuts it down. Unless the garbage collector happens to find
the pool, spark-submit then never returns.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pyspark.sql import SparkSession


@contextmanager
def closing_thread_pools(spark: SparkSession) -> Iterator[None]:
    """Shut down the pools of one thread that start meanwhile. Each first finishes what it is doing."""
    before = pool_threads(spark)
    try:
        yield
    finally:
        for name, thread in pool_threads(spark).items():
            worker = None if name in before else _field(thread, "target")
            if worker is not None:
                _field(worker, "this$0").shutdown()


def pool_threads(spark: SparkSession) -> dict[str, Any]:
    jvm: Any = spark.sparkContext._jvm
    threads = jvm.Thread.getAllStackTraces().keySet().toArray()
    lasting = {thread.getName(): thread for thread in threads if not thread.isDaemon()}
    return {name: thread for name, thread in lasting.items() if re.fullmatch(r"pool-\d+-thread-1", name)}


def _field(owner: Any, name: str) -> Any:
    field = owner.getClass().getDeclaredField(name)
    field.setAccessible(True)
    return field.get(owner)
