"""What a log, or a file of items, says about each item: its category, brand and price."""

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from nextcart.errors import InputError
from nextcart.logs.events import id_column, is_integer
from nextcart.logs.files import list_files, read_files
from nextcart.logs.vocabulary import blank_words
from nextcart.names import BRAND, CATEGORY, DAY, DESCRIPTION, ITEM, PRICE, TIME
from nextcart.settings.logs import Columns, Input

AMOUNT = r"^(?:[\p{Sc} ]|\pL\.?)*([.,]?\d[\d ',.]*?)(?:[.,]-)?[\p{Sc}\pL .]*$"
"""One number, with at most a currency around it."""


def descriptions_in(events: DataFrame) -> DataFrame | None:
    """Each day's descriptions, with the TIME at which each first appeared, so that none is used before it was known."""
    if not set(DESCRIPTION) & set(events.columns):
        return None
    day = F.floor(F.col(TIME) / DAY).alias("day")
    return events.groupBy(ITEM, day, *_fields(events)).agg(F.min(TIME).alias(TIME)).drop("day")


def read_items(spark: SparkSession, file: str, settings: Input, events: DataFrame) -> DataFrame:
    """A file's descriptions, which have no TIME, with ids of the same type as the events'."""
    files, named = list_files(spark, file), settings.columns.model_dump(include={ITEM, *DESCRIPTION})
    try:
        raw = read_files(spark, file, files, Input(columns=Columns(**named)), required=(ITEM,))
    except InputError:  # The log's own column names need not be this file's.
        raw = read_files(spark, file, files, Input(), required=(ITEM,))
    if not set(DESCRIPTION) & set(raw.rows.columns):
        raise InputError(
            f"{raw.name} has no category, brand or price column.\nName one with --set input.columns.category=NAME"
        )
    written, kind = id_column(raw, ITEM).cast("string"), dict(events.dtypes)[ITEM]
    item, rows = written.cast(kind), raw.rows.where(written.isNotNull())
    rows = rows if kind == "string" else rows.where(is_integer(written))
    items = rows.select(item.alias(ITEM), *_fields(rows), F.lit(None).cast("long").alias(TIME))
    if events.join(items, ITEM, "left_semi").isEmpty():
        raise InputError(f"No item of {raw.name} is in the log. Are their ids of the same kind?")
    return items


def _fields(rows: DataFrame) -> list[Column]:
    def text(field: str) -> Column:
        written = F.col(field) if field in rows.columns else F.lit(None)
        value = F.trim(F.regexp_replace(written.cast("string"), r"[\s\pZ]+", " "))
        return F.when(~F.lower(value).isin(blank_words()), value)

    numeric = dict(rows.dtypes).get(PRICE, "string") != "string"
    price = (F.col(PRICE) if numeric else _plain_number(text(PRICE))).cast("double")
    return [
        *(F.lower(text(field)).alias(field) for field in (CATEGORY, BRAND)),
        F.when(price.between(0, 1e30), price).alias(PRICE),
    ]


def _plain_number(price: Column) -> Column:
    """`$1,299.50` and `1.299,50 EUR` as `1299.50`. A last comma with one or two digits after it is the decimal mark."""
    digits = F.translate(F.regexp_extract(price, AMOUNT, 1), " '", "")
    marked = F.when(digits.rlike(r",\d{1,2}$"), F.translate(digits, ",.", ".")).otherwise(F.translate(digits, ",", ""))
    return F.coalesce(price.cast("double"), marked.cast("double"))
