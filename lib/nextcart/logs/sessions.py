"""The session table: one row a session, its events as arrays. Nothing later sorts events again."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from nextcart.names import ACTION, ACTIONS, ITEM, ITEM_ID, ITEMS, SESSION, TIME, TIMES
from nextcart.spark.cluster import Cluster, map_partitions

EVENTS_PER_PARTITION = (20_000, 3_000_000)
SESSIONS_PER_BATCH = 10_000


def item_dictionary(events: DataFrame) -> DataFrame:
    """Number the items in the order of their ids, so that ties break by id everywhere."""
    ids = events.select(F.col(ITEM).alias(ITEM_ID)).distinct()
    return ids.select((F.row_number().over(Window.orderBy(ITEM_ID)) - 1).alias(ITEM), ITEM_ID)


def numbered(events: DataFrame, dictionary: DataFrame) -> DataFrame:
    return events.withColumnRenamed(ITEM, ITEM_ID).join(dictionary, ITEM_ID, "inner").drop(ITEM_ID)


def session_table(events: DataFrame, size: int) -> DataFrame:
    """Gather about `size` events by session: by time, then action, then item, and with no exact repeats."""
    partitions = Cluster.of(events.sparkSession).partitions(size, *EVENTS_PER_PARTITION)
    order = (SESSION, TIME, ACTION, ITEM)
    ordered = events.select(*order).repartition(partitions, SESSION).sortWithinPartitions(*order)
    types = dict(events.dtypes)
    schema = f"{SESSION} {types[SESSION]}, {ITEMS} array<{types[ITEM]}>, {TIMES} array<long>, {ACTIONS} array<byte>"
    return map_partitions(ordered, _packed, schema)


def events_of(sessions: DataFrame) -> DataFrame:
    """One row an event again, with its position in a session of a given length."""
    event = F.posexplode(F.arrays_zip(ITEMS, TIMES, ACTIONS)).alias("position", "event")
    fields = {ITEM: ITEMS, TIME: TIMES, ACTION: ACTIONS}
    return sessions.select(SESSION, F.size(ITEMS).alias("length"), event).select(
        SESSION, "length", "position", *(F.col(f"event.{array}").alias(name) for name, array in fields.items())
    )


def _packed(events: pa.Table) -> Iterator[pa.RecordBatch]:
    events = events.filter(np.logical_or.reduce([_changes(column) for column in events.columns]))
    starts = np.append(np.flatnonzero(_changes(events[SESSION])), len(events))
    for first in range(0, len(starts) - 1, SESSIONS_PER_BATCH):
        bounds = starts[first : first + SESSIONS_PER_BATCH + 1]
        offsets, rows = pa.array(bounds - bounds[0], pa.int32()), events[bounds[0] : bounds[-1]]
        arrays = [pa.ListArray.from_arrays(offsets, rows[name].combine_chunks()) for name in (ITEM, TIME, ACTION)]
        ids = rows[SESSION].combine_chunks().take(offsets[:-1])
        yield pa.RecordBatch.from_arrays([ids, *arrays], [SESSION, ITEMS, TIMES, ACTIONS])


def _changes(column: pa.ChunkedArray) -> np.ndarray:
    """Whether each value differs from the one before."""
    return np.append(True, pc.not_equal(column[1:], column[:-1]).to_numpy()).astype(bool)
