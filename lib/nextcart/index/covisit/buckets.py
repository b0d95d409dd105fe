"""The neighbour table by kernel: each task owns a bucket of items, and is sent the windows around their events."""

import itertools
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
from nextcart.names import ACTIONS, ITEMS, TIMES, Action
from nextcart.spark.cluster import Cluster, partition_keys

LEAST_EVENTS_PER_BUCKET = 50_000
MOST_EVENTS_PER_BUCKET = 2**32 - 1  # The kernel numbers them in 32 bits.
ANCHOR_BYTES = 8
EVENTS_PER_PARCEL = 512  # Spark hands Python 10,000 rows at a time, whatever their size.


def bucket_count(cluster: Cluster, events: int, counting: Counting) -> int:
    """Each further bucket copies more of the events, so there are only as many as the slots and memory call for."""

    def fits(buckets: int) -> bool:
        sent = events * (1 - (1 - 1 / buckets) ** (2 * counting.span + 1))  # At most: sessions are often shorter.
        held = sent * EVENT.itemsize + events / buckets * ANCHOR_BYTES
        return held <= cluster.task_bytes and sent <= MOST_EVENTS_PER_BUCKET

    fewest = cluster.partitions(events, LEAST_EVENTS_PER_BUCKET, events + 1)
    return next(filter(fits, itertools.count(fewest, cluster.slots)))


def neighbours_by_kernel(sessions: DataFrame, counting: Counting, buckets: int) -> DataFrame:
    keys = partition_keys(sessions.sparkSession, buckets)
    parcels = sessions.select(ITEMS, TIMES, ACTIONS).mapInArrow(
        partial(_parcels, keys, counting), "key int, events binary"
    )
    return parcels.repartition(buckets, "key").mapInArrow(partial(_counted, keys, counting), SCHEMA)


def _parcels(keys: list[int], counting: Counting, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    within = max(view.within for view in counting.views)
    for batch in batches:
        sessions = Sessions.from_arrow(batch)
        if len(counting.actions) < len(Action):
            sessions = sessions.where(np.isin(sessions.actions, counting.actions))
        if counting.settings.last_events:
            sessions = sessions.where(sessions.steps_back < counting.settings.last_events)
        owners = sessions.items % len(keys)
        for bucket, key in enumerate(keys):
            events = np.empty(len(sessions.items), EVENT)
            offsets = _windows(sessions, owners == bucket, counting.span, within, events)
            parcels = packed_column(offsets, events)
            yield pa.record_batch({"key": np.full(len(parcels), key, np.int32), "events": parcels})


def _counted(keys: list[int], counting: Counting, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    parcels = [batch for batch in batches if len(batch)]
    if not parcels:
        return
    bucket, filled = keys.index(parcels[0]["key"][0].as_py()), 0
    content = np.empty(sum(batch["events"].nbytes for batch in parcels), np.uint8)
    while parcels:  # Each is freed as it is copied, so the events are not held twice.
        piece = unpacked_column(parcels.pop()["events"])[1]
        content[filled : filled + len(piece)] = piece
        filled += len(piece)
    yield from count_bucket(content[:filled].view(EVENT), bucket, len(keys), counting)


@kernel
def _windows(sessions: Sessions, owned: np.ndarray, span: int, within: int, events: np.ndarray) -> np.ndarray:
    """Copy the events near an owned one, and return where to cut them into parcels of whole sessions."""
    cuts, parcels, filled = np.zeros(len(sessions.offsets), np.int64), 0, 0
    for session in range(len(sessions.offsets) - 1):
        start, stop = sessions.offsets[session], sessions.offsets[session + 1]
        opened, copied = filled, start
        for anchor in range(start, stop):
            if not owned[anchor]:
                continue
            for at in range(max(copied, anchor - span), min(stop, anchor + span + 1)):
                time = sessions.times[at]
                if time > sessions.times[anchor] + within:
                    break
                if time >= sessions.times[anchor] - within:
                    event = events[filled]
                    event["time"], event["item"], event["action"] = time, sessions.items[at], sessions.actions[at]
                    event["length"], event["opens"] = min(stop - start, MAX_LENGTH), filled == opened
                    filled, copied = filled + 1, at + 1
        if filled - cuts[parcels] >= (EVENTS_PER_PARCEL if stop < len(owned) else 1):
            parcels += 1
            cuts[parcels] = filled
    return cuts[: parcels + 1]
