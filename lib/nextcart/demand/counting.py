"""What the forecast needs from the session table."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from nextcart.demand.forecast import OPEN, RATES
from nextcart.index.tables import StoredTable
from nextcart.intent.predictor import Intent
from nextcart.logs.batch import Sessions
from nextcart.names import ACTIONS, DAY, ITEM, ITEMS, TIMES, Action
from nextcart.spark.cluster import Cluster

SAMPLE_ITEMS = 2000


def daily_counts(sessions: DataFrame, width: int, first_day: int, days: int) -> np.ndarray:
    """By item, action and day, for evenly spaced items."""
    stride = -(-width // SAMPLE_ITEMS)
    shape = (-(-width // stride), len(Action), days)

    def counted(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        counts = np.zeros(shape, np.int64)
        for items, actions, day in _dated(batches, first_day, days):
            chosen = items % stride == 0
            np.add.at(counts, (items[chosen] // stride, actions[chosen], day[chosen]), 1)
        yield pa.record_batch({"counts": [counts.tobytes()]})

    shares = _by_slot(sessions).mapInArrow(counted, "counts binary").toLocalIterator(prefetchPartitions=True)
    return sum((np.frombuffer(counts, np.int64).reshape(shape) for (counts,) in shares), np.zeros(shape))


def item_rates(sessions: DataFrame, width: int, first_day: int, weights: np.ndarray) -> DataFrame:
    """Each item's RATES, from the weights of each day."""

    def summed(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        rates = np.zeros((weights.shape[1], width * len(Action)))
        for items, actions, day in _dated(batches, first_day, len(weights)):
            for rate, by_day in zip(rates, weights.T, strict=True):
                np.add.at(rate, items.astype(np.int64) * len(Action) + actions, by_day[day])
        by_item = rates.T.reshape(width, len(RATES))
        seen = np.flatnonzero(by_item.any(axis=1))
        yield pa.record_batch([seen.astype(np.int32), *by_item[seen].T.copy()], [ITEM, *RATES])

    return _by_slot(sessions).mapInArrow(summed, ", ".join([f"{ITEM} int", *(f"{name} double" for name in RATES)]))


def open_orders(sessions: DataFrame, intent: StoredTable, since: int) -> DataFrame:
    """For sessions with an event from `since` and no order, their intent, shared among their items."""
    under_way = sessions.where((F.element_at(TIMES, -1) >= since) & (F.array_max(ACTIONS) < int(Action.ORDER)))
    return under_way.mapInArrow(partial(_open_orders, intent), f"{ITEM} int, {OPEN} double")


def _open_orders(table: StoredTable, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    intent = Intent(table.open())
    for batch in batches:
        sessions = Sessions.from_arrow(batch)
        orders, carted = (
            intent.probabilities(sessions) * table.facts["orders_per_intent"],
            sessions.actions == Action.CART,
        )
        wanted = sessions.where(carted | (sessions.counts(carted) == 0)[sessions.owners])  # Its cart, if it has one.
        yield pa.record_batch({ITEM: wanted.items, OPEN: (orders / wanted.lengths)[wanted.owners]})


def _by_slot(sessions: DataFrame) -> DataFrame:
    return sessions.select(ITEMS, TIMES, ACTIONS).coalesce(Cluster.of(sessions.sparkSession).slots)


def _dated(batches: Iterable[pa.RecordBatch], first_day: int, days: int) -> Iterator[tuple[np.ndarray, ...]]:
    for batch in batches:
        sessions = Sessions.from_arrow(batch)
        day = sessions.times // DAY - first_day
        inside = (day >= 0) & (day < days)
        yield sessions.items[inside], sessions.actions[inside], day[inside]
