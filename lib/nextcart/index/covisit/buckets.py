"""The neighbour table by kernel: each task owns a bucket of items, and is sent the windows around their events."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from nextcart.index.covisit.kernel import EVENT, count_bucket
from nextcart.index.covisit.neighbours import MAX_LENGTH, SCHEMA, Counting
from nextcart.index.tables import packed_column, unpacked_column
from nextcart.kernels import kernel
from nextcart.logs.batch import Sessions
from nextcart.names import ACTIONS, ITEMS, TIMES
from nextcart.spark.cluster import map_partitions, partition_keys

# Each further bucket copies more of the events, so there are only as many as the slots and memory call for.
EVENTS_PER_BUCKET = (50_000, 12_000_000)
EVENTS_PER_PARCEL = 512  # Spark hands Python 10,000 rows at a time, whatever their size.


def neighbours_by_kernel(sessions: DataFrame, counting: Counting, buckets: int) -> DataFrame:
    keys = partition_keys(sessions.sparkSession, buckets)
    span = max(view.span for view in counting.views)
    parcels = sessions.select(ITEMS, TIMES, ACTIONS).mapInArrow(partial(_parcels, keys, span), "key int, events binary")
    return map_partitions(parcels.repartition(buckets, "key"), partial(_counted, keys, counting), SCHEMA)


def _parcels(keys: list[int], span: int, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        sessions = Sessions.from_arrow(batch)
        owners = sessions.items % len(keys)
        for bucket, key in enumerate(keys):
            events = np.empty(len(sessions.items), EVENT)
            offsets = _windows(sessions, owners == bucket, span, events)
            parcels = packed_column(offsets, events)
            yield pa.record_batch({"key": np.full(len(parcels), key, np.int32), "events": parcels})


def _counted(keys: list[int], counting: Counting, parcels: pa.Table) -> Iterator[pa.RecordBatch]:
    events = np.concatenate([unpacked_column(chunk)[1] for chunk in parcels["events"].chunks]).view(EVENT)
    return count_bucket(events, keys.index(parcels["key"][0].as_py()), len(keys), counting)


@kernel
def _windows(sessions: Sessions, owned: np.ndarray, span: int, events: np.ndarray) -> np.ndarray:
    """Copy the events within `span` of an owned one, and return where to cut them into parcels of whole sessions."""
    cuts, parcels, filled = np.zeros(len(sessions.offsets), np.int64), 0, 0
    for session in range(len(sessions.offsets) - 1):
        start, stop = sessions.offsets[session], sessions.offsets[session + 1]
        opened, copied = filled, start
        for anchor in range(start, stop):
            if owned[anchor]:
                for at in range(max(copied, anchor - span), min(stop, anchor + span + 1)):
                    event = events[filled]
                    event["time"], event["item"], event["action"] = (
                        sessions.times[at],
                        sessions.items[at],
                        sessions.actions[at],
                    )
                    event["length"], event["opens"] = min(stop - start, MAX_LENGTH), filled == opened
                    filled += 1
                copied = anchor + span + 1
        if filled - cuts[parcels] >= (EVENTS_PER_PARCEL if stop < len(owned) else 1):
            parcels += 1
            cuts[parcels] = filled
    return cuts[: parcels + 1]
