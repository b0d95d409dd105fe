"""Item statistics. They are rates and counts per day, so they mean the same in a short log and a long one."""

import math
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from nextcart.kernels import kernel
from nextcart.logs.batch import Sessions
from nextcart.names import ACTIONS, DAY, ITEM, ITEMS, TIMES, Action
from nextcart.spark.cluster import Cluster

HALF_LIFE_DAYS = {Action.CLICK: (1, 7, 30), Action.CART: (7,), Action.ORDER: (7,)}
FUNNEL = [(Action.CLICK, Action.CART), (Action.CART, Action.ORDER), (Action.CLICK, Action.ORDER)]
PRIOR = 5  # Events added below every rate, so that one lucky event makes no star.
UNIT = 2**28  # Decayed counts are summed in whole 1/UNITs, so that the order of the events does not matter.

DECAYS = [(action, days) for action, half_lives in HALF_LIFE_DAYS.items() for days in half_lives]
TALLY = np.dtype(
    [
        ("events", np.int64, len(Action)),
        ("sessions", np.int64, len(Action)),
        ("last_session", np.int64, len(Action)),
        ("decayed", np.int64, len(DECAYS)),
        ("exits", np.int64),
        ("stays", np.int64),
        ("first", np.int64),
        ("last", np.int64),
    ]
)


def item_statistics(sessions: DataFrame, width: int, end: int, days: float) -> DataFrame:
    """Each item's count of each action, and its features, which are the columns named `item_*`."""
    idle, known = (F.greatest(end - F.col(time), F.lit(0)) / DAY for time in ("last", "first"))
    features = {"item_days_idle": idle, "item_days_known": F.least(known, F.lit(14))}
    for action in Action:
        count = F.col(action.plural)
        features[f"item_{action.plural}_per_day"] = count / days
        features[f"item_{action.word}_repeat_rate"] = (count - F.col(f"sessions_{action.word}")) / (count + PRIOR)
        for half_life in HALF_LIFE_DAYS[action]:
            decayed_days = half_life / math.log(2) * (1 - 0.5 ** (days / half_life))
            decayed = F.col(f"{action.word}_{half_life}") / UNIT
            features[f"item_{action.plural}_per_day_{half_life}d"] = decayed / decayed_days
    for before, after in FUNNEL:
        features[f"item_{before.word}_to_{after.word}_rate"] = F.col(after.plural) / (F.col(before.plural) + PRIOR)
    features["item_trend"] = features["item_clicks_per_day_7d"] / (features["item_clicks_per_day"] + 1 / days)
    features["item_stay_rate"] = F.col("stays") / (F.col("events") + PRIOR)
    features["item_exit_rate"] = F.col("exits") / (F.col("events") + PRIOR)

    described = [value.cast("float").alias(name) for name, value in features.items()]
    return item_counts(sessions, width, end).select(ITEM, "events", *(action.plural for action in Action), *described)


def item_counts(sessions: DataFrame, width: int, end: int) -> DataFrame:
    """Each slot tallies its share of the sessions, so only a row for each item is shuffled."""
    names = list(_columns(np.zeros(0, TALLY)))
    schema = ", ".join([f"{ITEM} int", *(f"{name} long" for name in names)])
    shares = sessions.select(ITEMS, TIMES, ACTIONS).coalesce(Cluster.of(sessions.sparkSession).slots)
    tallies = shares.mapInArrow(partial(_tallies, width, end), schema)
    return tallies.groupBy(ITEM).agg(*({"first": F.min, "last": F.max}.get(n, F.sum)(n).alias(n) for n in names))


def _tallies(width: int, end: int, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    tallies, counted = np.zeros(width, TALLY), 0
    for batch in batches:
        _tally(Sessions.from_arrow(batch), counted, end, np.array(DECAYS), tallies)
        counted += len(batch)
    seen = np.flatnonzero(tallies["events"].any(axis=1))
    yield pa.record_batch({ITEM: seen.astype(np.int32), **_columns(tallies[seen])})


def _columns(tallies: np.ndarray) -> dict[str, np.ndarray]:
    return {
        "events": tallies["events"].sum(axis=1),
        **{action.plural: tallies["events"][:, action] for action in Action},
        **{f"sessions_{action.word}": tallies["sessions"][:, action] for action in Action},
        **{f"{action.word}_{days}": tallies["decayed"][:, at] for at, (action, days) in enumerate(DECAYS)},
        **{name: tallies[name] for name in ("exits", "stays", "first", "last")},
    }


@kernel
def _tally(sessions: Sessions, counted: int, end: int, decays: np.ndarray, tallies: np.ndarray) -> None:
    """`counted` is how many sessions the tallies already hold."""
    for session in range(len(sessions.offsets) - 1):
        last = sessions.offsets[session + 1] - 1
        for at in range(sessions.offsets[session], last + 1):
            tally, action, time = tallies[sessions.items[at]], sessions.actions[at], sessions.times[at]
            new = tally["events"][0] + tally["events"][1] + tally["events"][2] == 0
            tally["first"], tally["last"] = time if new else min(tally["first"], time), max(tally["last"], time)
            tally["events"][action] += 1
            tally["sessions"][action] += tally["last_session"][action] != counted + session + 1
            tally["last_session"][action] = counted + session + 1
            tally["exits"] += at == last
            tally["stays"] += at < last and sessions.items[at + 1] == sessions.items[at]
            for decay in range(len(decays)):
                if decays[decay, 0] == action:
                    tally["decayed"][decay] += int(UNIT * np.exp2(-max(end - time, 0) / (DAY * decays[decay, 1])))
