"""Each item's category, brand and price, as they were known when the index ends."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from nextcart.names import BRAND, CATEGORY, ITEM, LATEST, PRICE, TIME


def catalogue_table(descriptions: DataFrame) -> DataFrame:
    """The newest value of each field, or 0 for none. Categories and brands are numbered from 1."""
    since = F.coalesce(TIME, F.lit(LATEST))  # A file of items has no times, and wins over the log.
    newest = [
        F.max(F.when(F.col(field).isNotNull(), F.struct(since, field)))[field].alias(field)
        for field in (CATEGORY, BRAND, PRICE)
    ]
    numbers = [
        F.when(F.col(field).isNull(), 0)
        .otherwise(F.dense_rank().over(Window.orderBy(F.asc_nulls_last(field))))
        .alias(field)
        for field in (CATEGORY, BRAND)
    ]
    return (
        descriptions.groupBy(ITEM)
        .agg(*newest)
        .select(ITEM, *numbers, F.coalesce(PRICE, F.lit(0)).cast("float").alias(PRICE))
    )
