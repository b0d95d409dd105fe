"""History, and the hold-out after it, cut into prefixes like those the model will be asked about."""

from typing import NamedTuple

import numpy as np
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from nextcart.names import ACTIONS, DAY, ITEMS, SESSION, TIMES, Action
from nextcart.settings.schema import Split

PART = "part"
LENGTH = "length"
CUT = "cut"
"""A number for each cut, from 1, with a session's cuts together."""
OWNER = "owner"
"""A number for the real session that a cut came from."""
RANKERS, BLEND, REPORT = "rankers", "blend", "report"
PART_ENDS = (0.7, 0.85)  # Of the hold-out's prefixes, oldest first.

SAMPLE_SESSIONS = 200_000
ENOUGH_BUYERS = 1500
STRAY_SHARE = 0.001  # Of sessions, at either end of the log, whose times may be wrong.
LABEL_HORIZON = 7 * DAY


class Outline(NamedTuple):
    """A sample of a table's sessions, oldest first."""

    starts: np.ndarray
    ends: np.ndarray
    lengths: np.ndarray
    buys: np.ndarray
    scale: float
    """How many sessions each one stands for."""

    @property
    def period(self) -> tuple[int, int]:
        """When the table starts and ends, whatever a few stray times say."""
        strays = int(STRAY_SHARE * len(self.starts))
        return int(self.starts[strays]), int(np.sort(self.ends)[-1 - strays])

    def start_of_newest(self, amounts: np.ndarray, wanted: float) -> int:
        """The time from which the sessions hold as much as is wanted of something that each has."""
        after = np.cumsum(amounts[::-1])[::-1] * self.scale
        return int(self.starts[max(0, int(np.count_nonzero(after >= wanted)) - 1)])


class Plan(NamedTuple):
    cutoff: int
    blend_from: int
    report_from: int
    kept_share: float
    cuts_per_session: int


def outline(sessions: DataFrame) -> Outline:
    scale = max(1.0, sessions.count() / SAMPLE_SESSIONS)
    sample = sessions.where(chance(SESSION) < 1 / scale).select(
        _start(), F.element_at(TIMES, -1), F.size(TIMES), (F.array_max(ACTIONS) == int(Action.ORDER)).cast("int")
    )
    # One row of arrays crosses to Python far faster than many rows do.
    (columns,) = sample.toDF(*"abcd").agg(*map(F.collect_list, "abcd")).collect()
    table = np.array(columns, np.int64)
    starts, ends, lengths, buys = table[:, np.lexsort(table[::-1])]
    return Outline(starts, ends, lengths, buys, scale)


def plan_split(log: Outline, settings: Split) -> Plan:
    """Choose the cut-off, the hold-out's three parts, and how thinly to cut it."""
    cutoff = int(settings.cutoff.timestamp() * 1000) if settings.cutoff else _cutoff(log, settings)
    held_out = log.starts >= cutoff
    starts, places = log.starts[held_out], log.lengths[held_out] - 1
    if not places.any():
        return Plan(cutoff, cutoff, cutoff, 1.0, 1)

    affordable = (n for n in range(settings.cuts_per_session, 0, -1) if _total(places, n, log) <= settings.cuts)
    each = next(affordable, 1)
    cuts = np.cumsum(np.minimum(places, each))
    blend_from, report_from = (int(starts[np.searchsorted(cuts, end * cuts[-1])]) for end in PART_ENDS)
    return Plan(cutoff, blend_from, report_from, min(1.0, settings.cuts / _total(places, each, log)), each)


def history(sessions: DataFrame, cutoff: int) -> DataFrame:
    """Every event before the cut-off."""
    trimmed = F.size(F.filter(TIMES, lambda time: time < cutoff))
    length = F.when(F.element_at(TIMES, -1) < cutoff, F.size(TIMES)).otherwise(trimmed)
    return sessions.where(_start() < cutoff).withColumn(LENGTH, length).select(SESSION, *_prefix())


def holdout(sessions: DataFrame, plan: Plan, seed: int) -> DataFrame:
    """Prefixes of the sessions that start after the cut-off, each with its PART and what came next."""
    chosen = sessions.where((_start() >= plan.cutoff) & (F.size(ITEMS) > 1) & (chance(SESSION, seed) < plan.kept_share))
    places = F.sequence(F.lit(1), F.size(ITEMS) - 1)
    drawn = F.transform(places, lambda cut: F.struct(chance(SESSION, seed, cut).alias("draw"), cut.alias(LENGTH)))
    cuts = chosen.withColumn(LENGTH, F.explode(F.slice(F.sort_array(drawn), 1, plan.cuts_per_session)[LENGTH]))
    part = F.when(_start() < plan.blend_from, RANKERS).when(_start() < plan.report_from, BLEND).otherwise(REPORT)
    # In one select, Spark would take the labels from the prefix, whose arrays have the same names.
    labelled = cuts.select("*", *map(_labels, Action))
    labels = [action.plural for action in Action]
    cuts = labelled.select(_hash(SESSION).alias(OWNER), LENGTH, part.alias(PART), *_prefix(), *labels)
    return cuts.withColumn(CUT, F.row_number().over(Window.orderBy(OWNER, LENGTH))).drop(LENGTH)


def newest(sessions: DataFrame, wanted: int, events: int) -> DataFrame:
    """The newest sessions that hold about `wanted` of the table's events."""
    if events <= wanted:
        return sessions
    log = outline(sessions)
    return sessions.where(_start() >= log.start_of_newest(log.lengths, wanted))


def chance(column: str, *salts: int | Column) -> Column:
    """A number in [0, 1) that looks random, and is the same on every run."""
    return F.pmod(_hash(column, *salts), F.lit(2**30)) / 2**30


def _hash(column: str, *salts: int | Column) -> Column:
    return F.xxhash64(F.col(column).cast("string"), *map(F.lit, salts))


def _cutoff(log: Outline, settings: Split) -> int:
    """The rankers should see an index as fresh as the one in use, so the hold-out is no longer than it must be."""

    def last(share: float) -> int:
        return int(log.starts[min(len(log.starts) - 1, int((1 - share) * len(log.starts)))])

    enough_cuts = log.start_of_newest(np.minimum(log.lengths - 1, settings.cuts_per_session), settings.cuts)
    cutoff = max(last(settings.share), min(enough_cuts, log.period[1] - LABEL_HORIZON))
    if log.buys.any():
        cutoff = min(cutoff, max(log.start_of_newest(log.buys, ENOUGH_BUYERS), last(2 * settings.share)))
    return cutoff


def _total(places: np.ndarray, each: int, log: Outline) -> float:
    return float(np.minimum(places, each).sum() * log.scale)


def _start() -> Column:
    return F.col(TIMES)[0]


def _prefix() -> list[Column]:
    return [F.slice(array, 1, F.col(LENGTH)).alias(array) for array in (ITEMS, TIMES, ACTIONS)]


def _labels(action: Action) -> Column:
    """By OTTO's rules: the next click, and every later cart and order."""
    later = F.filter(ITEMS, lambda _, at: (at >= F.col(LENGTH)) & (F.col(ACTIONS)[at] == int(action)))
    return (F.slice(later, 1, 1) if action == Action.CLICK else F.array_distinct(later)).alias(action.plural)
