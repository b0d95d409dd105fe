"""The session table: one row a session, its events as arrays. Nothing later sorts events again."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from nextcart.names import ACTION, ACTIONS, ITEM, ITEM_ID, ITEMS, LATEST, SESSION, TIME, TIMES, USER
from nextcart.spark.cluster import Cluster, map_partitions

EVENTS_PER_PARTITION = (20_000, 3_000_000)
SESSIONS_PER_BATCH = 10_000
REASON = "reason"
"""Why a row's events are set aside, or null."""
TWIN, STRAY, BOT = "an exact twin", "a stray time", "a bot's session"


class Sieve(NamedTuple):
    """How events become sessions, and which are set aside."""

    gap: int | None = None
    """For a log whose SESSION is really a user, the longest pause within a session."""
    period: tuple[int, int] = (0, LATEST)
    longest: int = 2**31


def item_dictionary(events: DataFrame) -> DataFrame:
    """Number the items in the order of their ids, so that ties break by id everywhere."""
    ids = events.select(F.col(ITEM).alias(ITEM_ID)).distinct()
    return ids.select((F.row_number().over(Window.orderBy(ITEM_ID)) - 1).alias(ITEM), ITEM_ID)


def numbered(events: DataFrame, dictionary: DataFrame) -> DataFrame:
    return events.withColumnRenamed(ITEM, ITEM_ID).join(dictionary, ITEM_ID, "inner").drop(ITEM_ID)


def session_table(events: DataFrame, size: int, sieve: Sieve) -> DataFrame:
    """Gather about `size` events by session: by time, then action, then item. A session has a row for each REASON."""
    partitions = Cluster.of(events.sparkSession).partitions(size, *EVENTS_PER_PARTITION)
    order, types = (SESSION, TIME, ACTION, ITEM), dict(events.dtypes)
    ordered = (
        events.select(*order, *{USER} & types.keys()).repartition(partitions, SESSION).sortWithinPartitions(*order)
    )
    schema = (
        f"{SESSION} {'string' if sieve.gap else types[SESSION]}, {ITEMS} array<{types[ITEM]}>, "
        f"{TIMES} array<long>, {ACTIONS} array<byte>, {USER} long, {REASON} string"
    )
    return map_partitions(ordered, partial(_packed, sieve), schema)


def used(table: DataFrame) -> DataFrame:
    return table.where(F.col(REASON).isNull()).drop(REASON)


def events_of(sessions: DataFrame, *kept: str) -> DataFrame:
    """One row an event again, with its position in a session of a given length."""
    event = F.posexplode(F.arrays_zip(ITEMS, TIMES, ACTIONS)).alias("position", "event")
    fields = {ITEM: ITEMS, TIME: TIMES, ACTION: ACTIONS}
    return sessions.select(SESSION, *kept, F.size(ITEMS).alias("length"), event).select(
        SESSION, *kept, "length", "position", *(F.col(f"event.{array}").alias(name) for name, array in fields.items())
    )


def _packed(sieve: Sieve, events: pa.Table) -> Iterator[pa.RecordBatch]:
    opens, times = _changes(events[SESSION]), events[TIME].to_numpy()
    twins = ~np.logical_or.reduce([opens, *(_changes(events[name]) for name in (TIME, ACTION, ITEM))])
    if sieve.gap:
        opens[1:] |= np.diff(times) > sieve.gap
    starts, owners = np.flatnonzero(opens), np.cumsum(opens) - 1
    ids = events[SESSION].take(starts).combine_chunks()
    if sieve.gap:  # By its start, a session has the same name in any window of the log.
        ids = pc.binary_join_element_wise(ids.cast(pa.string()), pa.array(times[starts]).cast(pa.string()), "-")
    has_users = USER in events.column_names
    users = np.maximum.reduceat(events[USER].to_numpy(), starts) if has_users else np.zeros(len(starts), np.int64)

    strays = ~twins & ((times < sieve.period[0]) | (times > sieve.period[1]))
    bots = ~twins & ~strays & (np.bincount(owners, ~twins) > sieve.longest)[owners]
    for reason, chosen in {None: ~(twins | strays | bots), TWIN: twins, STRAY: strays, BOT: bots}.items():
        rows, lengths = events.select([ITEM, TIME, ACTION]).filter(chosen), np.bincount(owners[chosen])
        sessions = np.flatnonzero(lengths)
        ends = np.append(0, lengths[sessions].cumsum())
        for first in range(0, len(sessions), SESSIONS_PER_BATCH):
            bounds, some = ends[first : first + SESSIONS_PER_BATCH + 1], sessions[first : first + SESSIONS_PER_BATCH]
            offsets, columns = pa.array(bounds - bounds[0], pa.int32()), rows[bounds[0] : bounds[-1]].columns
            arrays = [pa.ListArray.from_arrays(offsets, column.combine_chunks()) for column in columns]
            fields = [ids.take(some), *arrays, users[some], pa.repeat(pa.scalar(reason, pa.string()), len(some))]
            yield pa.record_batch(fields, [SESSION, ITEMS, TIMES, ACTIONS, USER, REASON])


def _changes(column: pa.ChunkedArray) -> np.ndarray:
    """Whether each value differs from the one before."""
    return np.append(True, pc.not_equal(column[1:], column[:-1]).to_numpy()).astype(bool)
