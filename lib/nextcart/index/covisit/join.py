"""The neighbour table as a windowed self-join in Spark SQL: its plain definition."""

from collections.abc import Iterable, Iterator
from functools import reduce
from operator import add, or_

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from nextcart.index.covisit.neighbours import MAX_LENGTH, PRIOR, SCHEMA, UNIT, Counting, neighbour_rows
from nextcart.logs.sessions import events_of
from nextcart.names import ACTION, ITEM, SESSION, TIME, Action
from nextcart.settings.schema import View
from nextcart.settings.values import ActionWeights
from nextcart.sparse import Rows, offsets_of

NEIGHBOUR = "neighbour"


def neighbours_by_join(sessions: DataFrame, counting: Counting) -> DataFrame:
    events = _counted_events(sessions, counting)
    pairs = _kept(_pair_sums(events, counting), counting)
    allowed = events.groupBy(ITEM).agg(F.floor(F.ceil(F.sqrt(F.count("*"))) * counting.allowance).alias("allowed"))
    link = F.struct("rank", NEIGHBOUR, "strength", "weights")
    rows = pairs.join(allowed, ITEM, "inner").where("rank <= allowed").groupBy(ITEM)
    return rows.agg(F.sort_array(F.collect_list(link)).alias("links")).mapInArrow(_packed, SCHEMA)


def _counted_events(sessions: DataFrame, counting: Counting) -> DataFrame:
    events = events_of(sessions)
    if len(counting.actions) == len(Action) and not counting.settings.last_events:
        return events
    session, most = Window.partitionBy(SESSION), counting.settings.last_events or 2**31 - 1
    events = events.where(F.col(ACTION).isin(counting.actions))
    events = events.withColumn("back", F.row_number().over(session.orderBy(F.desc("position"))))
    events = events.where(F.col("back") <= most).withColumn("length", F.count("*").over(session))
    return events.withColumn("position", F.col("length") - F.col("back"))


def _pair_sums(events: DataFrame, counting: Counting) -> DataFrame:
    """A row for each pair of items, with column `v0` for the first view's sum, and so on."""
    views = counting.views
    near = F.abs(F.col("a.position") - F.col("b.position")) <= counting.span
    window = (F.col(f"a.{SESSION}") == F.col(f"b.{SESSION}")) & (F.col(f"a.{ITEM}") != F.col(f"b.{ITEM}")) & near
    pairs = events.alias("a").join(events.alias("b"), window, "inner")
    votes = [(F.max if view.once else F.sum)(_weight(view, counting)).alias(f"v{v}") for v, view in enumerate(views)]
    in_session = pairs.groupBy(f"a.{SESSION}", f"a.{ITEM}", F.col(f"b.{ITEM}").alias(NEIGHBOUR)).agg(*votes)
    return in_session.groupBy(ITEM, NEIGHBOUR).agg(*(F.sum(f"v{v}").alias(f"v{v}") for v in range(len(views))))


def _weight(view: View, counting: Counting) -> Column:
    steps, gap = F.col("b.position") - F.col("a.position"), F.abs(F.col(f"b.{TIME}") - F.col(f"a.{TIME}"))
    ahead = {"both": F.lit(True), "forward": steps > 0, "backward": steps < 0}[view.direction]
    weight = _by_action(f"a.{ACTION}", view.from_) * F.pow(F.least("a.length", F.lit(MAX_LENGTH)), -view.length_decay)
    age = F.greatest(counting.end - F.col(f"a.{TIME}"), F.lit(0))
    if view.half_life:
        weight *= F.pow(0.5, age / view.half_life)
    if view.newest_weight != 1:
        weight *= 1 + (view.newest_weight - 1) * F.greatest(1 - age / counting.period, F.lit(0))
    weight *= _by_action(f"b.{ACTION}", view.to) * F.pow(F.abs(steps), -view.distance_decay)
    if view.gap_scale:
        weight /= 1 + gap * (1 / view.gap_scale)
    return F.when(ahead & (F.abs(steps) <= view.span) & (gap <= view.within), F.rint(weight * UNIT)).otherwise(0.0)


def _by_action(column: str, weights: ActionWeights) -> Column:
    return F.array(*(F.lit(weights.get(action.word, 0.0)) for action in Action))[F.col(column)]


def _kept(pairs: DataFrame, counting: Counting) -> DataFrame:
    """The pairs in the top of any view, ranked by their weighted share of all views."""
    item = Window.partitionBy(ITEM)
    sums = [F.col(f"v{v}") for v in range(len(counting.views))]
    in_top, shares = [], []
    for view, total in zip(counting.views, sums, strict=True):
        rank = F.row_number().over(item.orderBy(total.cast("float").desc(), NEIGHBOUR))
        in_top.append((total > 0) & (rank <= view.top))
        shares.append(total * (view.vote / (F.sum(total).over(item) + PRIOR)))
    weights = F.array(*((total / UNIT).cast("float") for total in sums))
    strength = reduce(add, shares).cast("float")
    marked = pairs.select(
        ITEM, NEIGHBOUR, strength.alias("strength"), weights.alias("weights"), reduce(or_, in_top).alias("kept")
    )
    return marked.where("kept").withColumn("rank", F.row_number().over(item.orderBy(F.desc("strength"), NEIGHBOUR)))


def _packed(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        _, neighbours, strengths, weights = batch["links"].flatten().flatten()
        links = Rows(
            offsets_of(pc.list_value_length(batch["links"]).to_numpy()), np.array(neighbours), np.array(strengths)
        )
        yield neighbour_rows(batch[ITEM].to_numpy(), links, np.array(weights.flatten()).reshape(len(weights), -1))
