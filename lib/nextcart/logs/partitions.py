"""The days that a partition's name promises, so that a window reads no others."""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

from pyspark.errors import AnalysisException
from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F

from nextcart.logs.vocabulary import partition_names, plain
from nextcart.names import SECOND

Span = tuple[int, int]
"""The first millisecond, and the one after the last."""


def span_of(folders: list[str]) -> Span | None:
    """From folders such as `date=2024-05-31`, `dt=20240531`, or `year=2024`, `month=5` and `day=31`."""
    values = {plain(name): value for name, _, value in (folder.partition("=") for folder in folders)}
    for name in partition_names():
        with suppress(KeyError, ValueError):
            return _span(date.fromisoformat(values[name]), days=1)
    with suppress(KeyError, ValueError):
        month = date(int(values["year"]), int(values["month"]), 1)
        if "day" in values:
            return _span(month.replace(day=int(values["day"])), days=1)
        return _span(month, days=((month + timedelta(31)).replace(day=1) - month).days)
    return None


def spans_of_table(spark: SparkSession, table: str | None) -> list[Span | None]:
    with suppress(AnalysisException):  # It has no partitions, or does not list them.
        names = spark.sql("SHOW PARTITIONS IDENTIFIER(:table)", {"table": table}).collect() if table else []
        return [span_of(name.split("/")) for (name,) in names]
    return []


def day_of_rows(spark: SparkSession, table: str) -> Column | None:
    """The start of each row's day, if the table is partitioned by one. Spark prunes by a filter on it."""
    for column in spark.catalog.listColumns(table):
        if column.isPartition and plain(column.name) in partition_names():
            digits = F.translate(F.col(column.name).cast("string"), "-", "")
            return F.unix_millis(F.to_timestamp(digits, "yyyyMMdd"))
    return None


def _span(first: date, days: int) -> Span:
    start = datetime(first.year, first.month, first.day, tzinfo=UTC)
    return int(start.timestamp()) * SECOND, int((start + timedelta(days)).timestamp()) * SECOND
