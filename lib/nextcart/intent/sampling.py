"""The sessions and descriptions that intent learns from: few enough for one task."""

import pandas as pd
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from nextcart.intent.learning import Sample
from nextcart.logs.batch import Sessions, oldest_first
from nextcart.logs.split import chance, outline
from nextcart.names import DAY, DESCRIPTION, ITEM, SESSION, TIME, TIMES, USER
from nextcart.storage import Location

SAMPLED, CHANGES = "intent-sessions", "intent-descriptions"
RETURNING = "returning"
SHORTEST_PERIOD = 28 * DAY  # A large log's newest events alone would be a few hours of unfinished sessions.


def sampled(sessions: DataFrame, wanted: int, events: int) -> DataFrame:
    """About `wanted` events of the newest weeks, each session with whether its user is RETURNING."""
    start, chosen = F.col(TIMES)[0], sessions
    if events > wanted:
        log = outline(sessions)
        since = min(log.start_of_newest(log.lengths, wanted), log.period[1] - SHORTEST_PERIOD)
        share = wanted / (log.lengths[log.starts >= since].sum() * log.scale)
        chosen = sessions.where((start >= since) & (chance(SESSION) < share))
    arrivals = sessions.where(F.col(USER) != 0).groupBy(USER).agg(F.min(start).alias("arrival"))
    returning = F.coalesce(start > F.col("arrival"), F.lit(False))
    return chosen.join(arrivals, USER, "left").withColumn(RETURNING, returning).drop("arrival")


def changes(descriptions: DataFrame) -> DataFrame:
    """Only the descriptions that differ from the item's one before. A file of items wins over the log."""
    item, fields = Window.partitionBy(ITEM), F.struct(*DESCRIPTION)
    listed = (F.max(F.when(F.col(TIME).isNull(), F.col(field))).over(item) for field in DESCRIPTION)
    merged = descriptions.select(
        ITEM, TIME, *(F.coalesce(v, f).alias(f) for v, f in zip(listed, DESCRIPTION, strict=True))
    )
    marked = merged.withColumn("same", fields.eqNullSafe(F.lag(fields).over(item.orderBy(TIME, *DESCRIPTION))))
    return marked.where("NOT same").drop("same")


def read_sample(work: Location) -> Sample:
    """From where `sampled` and `changes` were written."""
    rows, descriptions = oldest_first((work / SAMPLED).read_parquet()), work / CHANGES
    none = pd.DataFrame(columns=[ITEM, TIME, *DESCRIPTION])
    described = descriptions.read_parquet().to_pandas() if descriptions.exists() else none
    users, returning = (rows[name].to_numpy(zero_copy_only=False) for name in (USER, RETURNING))
    return Sample(Sessions.from_arrow(rows), users, returning, described)
