"""Event times, however they are written, as milliseconds in UTC."""

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DateType, NumericType, StringType, TimestampNTZType, TimestampType

from nextcart.errors import InputError
from nextcart.logs.vocabulary import EPOCH_UNITS
from nextcart.names import DAY, LATEST, TIME

SAMPLE = 200
SPREADSHEET_EPOCH = 25_569  # 1970 in a spreadsheet's days.
SPREADSHEET_DAYS = (36_000, 55_000)  # 1998 to 2050.

CLOCK = "[[,][ ]['T']H:mm[:ss][.SSSSSS][ ][XXX][z]]"
HALF_DAY_CLOCK = "[,] h:mm[:ss] a"
DATES = [
    *(date.replace("/", mark) for mark in "/.-" for date in ("d/M/yyyy", "M/d/yyyy", "d/M/yy", "M/d/yy")),
    *("yyyy/M/d", "yyyy.M.d", "d MMM yyyy", "d-MMM-yyyy", "d-MMM-yy", "d MMMM yyyy", "MMM d[,] yyyy", "MMMM d[,] yyyy"),
]
PATTERNS = [date + clock for date in DATES for clock in (CLOCK, HALF_DAY_CLOCK)]


def milliseconds(name: str, rows: DataFrame, time_format: str | None) -> Column:
    """The rows' TIME in milliseconds, and null where it is no time."""
    kind, time = rows.schema[TIME].dataType, F.col(TIME)
    if isinstance(kind, TimestampType | TimestampNTZType | DateType):
        parsed = F.unix_millis(time.cast("timestamp"))
    elif isinstance(kind, NumericType | StringType):
        if time_format:
            _check_format(rows, time_format)
        parsed = _parse(time_format or _detect(name, rows), isinstance(kind, StringType))
    else:
        raise InputError(f"The time column of {name} holds {kind.simpleString()}, not times.")
    return F.when(parsed.between(0, LATEST), parsed)


def _parse(time_format: str, text: bool) -> Column:
    time = F.col(TIME)
    number = (F.translate(time, ",", ".") if text else time).cast("double")
    if time_format == "epoch":
        return _rounded(number * F.coalesce(*(F.when(number < below, unit) for below, unit in EPOCH_UNITS.values())))
    if time_format in EPOCH_UNITS:
        return _rounded(number * EPOCH_UNITS[time_format][1])
    if time_format == "spreadsheet":
        return _rounded((number - SPREADSHEET_EPOCH) * DAY)
    if "%" in time_format:
        raise InputError(f"input.time_format takes a Spark pattern such as 'dd/MM/yyyy HH:mm:ss', not {time_format!r}.")
    parsed = time.cast("timestamp") if time_format == "iso" else F.to_timestamp(time.cast("string"), time_format)
    return F.unix_millis(parsed)


def _check_format(rows: DataFrame, time_format: str) -> None:
    try:
        rows.sparkSession.range(1).select(F.lit("").alias(TIME)).select(_parse(time_format, text=True)).collect()
    except (PySparkException, Py4JError) as error:
        raise InputError(
            f"The setting input.time_format cannot be {time_format!r}.\n"
            "It is s, ms, us, ns, spreadsheet, or a Spark pattern such as 'dd/MM/yyyy HH:mm:ss'."
        ) from error


def _rounded(number: Column) -> Column:
    return F.when(~F.isnan(number), F.rint(number).cast("long"))


def _detect(name: str, rows: DataFrame) -> str:
    texts = rows.select(F.col(TIME).cast("string").alias(TIME)).dropna()
    sample = [text for (text,) in texts.limit(SAMPLE).collect()]
    numbers = [number for text in sample if (number := _number(text)) is not None]
    if 2 * len(numbers) >= len(sample):
        middle = sorted(numbers)[len(numbers) // 2] if numbers else 0
        if SPREADSHEET_DAYS[0] < middle < SPREADSHEET_DAYS[1] and any(number % 1 for number in numbers):
            raise _unclear(name, sample[0], "a spreadsheet's days or seconds", "spreadsheet")
        if f"{middle:.0f}"[:2] in ("19", "20") and len(f"{middle:.0f}") in (8, 12, 14):
            return "yyyyMMddHHmmss"[: len(f"{middle:.0f}")]
        return "epoch"
    if 2 * sum(text[:4].isdigit() and text[4:5] == "-" for text in sample) >= len(sample):
        return "iso"
    return _only_pattern(name, texts, sample[0])


def _only_pattern(name: str, texts: DataFrame, example: str) -> str:
    """The pattern that reads the most times. A day above 12 anywhere in the log tells day from month."""

    def best(frame: DataFrame, patterns: list[str]) -> list[str]:
        counts = frame.select(*(F.count(_parse(pattern, text=True)) for pattern in patterns)).collect()[0]
        return [pattern for pattern, count in zip(patterns, counts, strict=True) if count and count == max(counts)]

    patterns = best(texts.limit(SAMPLE), PATTERNS)
    patterns = best(texts, patterns) if len(patterns) > 1 else patterns
    if not patterns:
        raise _unclear(name, example, "any of several things", "'dd/MM/yyyy HH:mm:ss'")
    if {"d", "M"} <= {pattern[0] for pattern in patterns}:
        raise _unclear(name, example, "day first or month first", "'dd/MM/yyyy HH:mm:ss'")
    return patterns[0]


def _number(text: str) -> float | None:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return None


def _unclear(name: str, example: str, readings: str, suggestion: str) -> InputError:
    return InputError(
        f"The times in {name}, such as {example[:60]!r}, could be {readings}.\n"
        f"Give their format, as in --set input.time_format={suggestion}"
    )
