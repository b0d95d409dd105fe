"""Item statistics. They are rates and counts per day, so they mean the same in a short log and a long one."""

import math

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from nextcart.logs.sessions import events_of
from nextcart.names import ACTION, ACTIONS, DAY, ITEM, ITEMS, TIME, Action

HALF_LIFE_DAYS = {Action.CLICK: (1, 7, 30), Action.CART: (7,), Action.ORDER: (7,)}
FUNNEL = [(Action.CLICK, Action.CART), (Action.CART, Action.ORDER), (Action.CLICK, Action.ORDER)]
PRIOR = 5  # Events added below every rate, so that one lucky event makes no star.


def item_statistics(sessions: DataFrame, end: int, days: float) -> DataFrame:
    """Each item's count of each action, and its features, which are the columns named `item_*`."""
    features = {"item_days_idle": F.col("idle"), "item_days_known": F.least(F.col("known"), F.lit(14))}
    for action in Action:
        count = F.col(action.plural)
        features[f"item_{action.plural}_per_day"] = count / days
        features[f"item_{action.word}_repeat_rate"] = (count - F.col(f"sessions_{action.word}")) / (count + PRIOR)
        for half_life in HALF_LIFE_DAYS[action]:
            decayed_days = half_life / math.log(2) * (1 - 0.5 ** (days / half_life))
            features[f"item_{action.plural}_per_day_{half_life}d"] = F.col(f"{action.word}_{half_life}") / decayed_days
    for before, after in FUNNEL:
        features[f"item_{before.word}_to_{after.word}_rate"] = F.col(after.plural) / (F.col(before.plural) + PRIOR)
    features["item_trend"] = features["item_clicks_per_day_7d"] / (features["item_clicks_per_day"] + 1 / days)
    features["item_stay_rate"] = F.coalesce("stays", F.lit(0)) / (F.col("events") + PRIOR)
    features["item_exit_rate"] = F.col("exits") / (F.col("events") + PRIOR)

    counts = (
        _event_counts(sessions, end).join(_session_counts(sessions), ITEM, "inner").join(_stays(sessions), ITEM, "left")
    )
    described = [value.cast("float").alias(name) for name, value in features.items()]
    return counts.select(ITEM, "events", *(action.plural for action in Action), *described)


def _event_counts(sessions: DataFrame, end: int) -> DataFrame:
    age = F.greatest(F.lit(end) - F.col(TIME), F.lit(0)) / DAY
    decayed = [
        _exact_sum(F.when(F.col(ACTION) == int(action), F.exp(-math.log(2) / days * age))).alias(
            f"{action.word}_{days}"
        )
        for action, half_lives in HALF_LIFE_DAYS.items()
        for days in half_lives
    ]
    return events_of(sessions).groupBy(ITEM).agg(
        F.count("*").alias("events"),
        F.count_if(F.col("position") == F.col("length") - 1).alias("exits"),
        F.min(age).alias("idle"),
        F.max(age).alias("known"),
        *(F.count_if(F.col(ACTION) == int(action)).alias(action.plural) for action in Action),
        *decayed,
    )  # fmt: skip


def _session_counts(sessions: DataFrame) -> DataFrame:
    """How many sessions did each action to each item."""
    deeds = F.array_distinct(F.zip_with(ITEMS, ACTIONS, lambda item, action: item.cast("long") * 4 + action))
    per_action = [F.count_if(F.col("deed") % 4 == int(action)).alias(f"sessions_{action.word}") for action in Action]
    rows = sessions.select(F.explode(deeds).alias("deed"))
    return rows.groupBy(F.shiftright("deed", 2).cast("int").alias(ITEM)).agg(*per_action)


def _stays(sessions: DataFrame) -> DataFrame:
    """How often each item is followed by itself."""
    again = F.filter(ITEMS, lambda item, at: F.get(ITEMS, at + 1) == item)
    return sessions.select(F.explode(again).alias(ITEM)).groupBy(ITEM).agg(F.count("*").alias("stays"))


def _exact_sum(value: Column) -> Column:
    """A sum that does not depend on the order of its terms."""
    return F.coalesce(F.sum(F.floor(value * 2**28)), F.lit(0)) / 2**28
