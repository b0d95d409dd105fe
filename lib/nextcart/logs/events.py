"""Raw rows as clean events, with an account of every row that is left out."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F
from pyspark.sql.types import AtomicType, BinaryType, DecimalType, FractionalType, IntegralType

from nextcart.errors import InputError
from nextcart.logs.activity import Activity, spelled
from nextcart.logs.delimited import OPEN_QUOTE
from nextcart.logs.files import MALFORMED, UNSTATED, RawLog
from nextcart.logs.sessions import REASON, Sieve
from nextcart.logs.times import milliseconds
from nextcart.logs.vocabulary import action_words, plain
from nextcart.names import ACTION, DESCRIPTION, HOUR, ITEM, LATEST, SESSION, TIME, USER, Action
from nextcart.settings.logs import Input

ALL_TIME = (0, LATEST)
MAX_ID_LENGTH = 1000
MAX_ACTION_WORDS = 1000
UNKNOWN_ACTION = "an unknown action"
UNREADABLE_TIME = "an unreadable time"
UNREADABLE_TEXT = "text that is not UTF-8"
CURES = {
    UNREADABLE_TIME: "Give the format with --set input.time_format=FORMAT",
    UNREADABLE_TEXT: "Save the file as UTF-8.",
}
WRITTEN = (SESSION, ITEM, TIME, ACTION, MALFORMED)


class Log(NamedTuple):
    events: DataFrame
    """SESSION and ITEM (long or string), TIME (milliseconds), ACTION (byte), any USER (a hash) and DESCRIPTION."""
    rejected: DataFrame
    """The other rows: a REASON, and their WRITTEN fields as text."""
    actions: dict[str, int]
    unknown: dict[str, int]
    """How many rows have each action word that means nothing here."""
    faults: dict[str, int]
    """How many cannot be read, by reason."""
    activity: Activity
    columns: dict[str, str]
    """The log's own name for each field."""
    sieve: Sieve

    @property
    def size(self) -> int:
        return sum(self.actions.values())

    @property
    def set_aside(self) -> dict[str, int]:
        return {f"the action {word[:40]!r}": rows for word, rows in self.unknown.items()} | self.faults


def clean_events(raw: RawLog, settings: Input, window: tuple[int, int] = ALL_TIME) -> Log:
    """Read the log once to learn its words, days and faults, and stop if too much of it cannot be read."""
    rows = _parsed(raw, settings, window)
    untyped = [] if raw.typed else [SESSION, ITEM]
    tally = _tally(raw.name, rows, untyped)
    if any(group.fault == OPEN_QUOTE for group in tally):  # No one can say how many rows it hides.
        example = examples_of(rows.select(F.col("fault").alias(REASON), "written.*"), OPEN_QUOTE, 1)[0]
        raise InputError(f"{raw.name} has {OPEN_QUOTE}, in the row {example.splitlines()[0]}\nClose it or remove it.")

    words = action_words(settings.actions) | {plain(UNSTATED): Action.CLICK}
    meaning = {group[ACTION]: words[plain(group[ACTION])] for group in tally if plain(group[ACTION]) in words}
    used, unknown, faults = [], Counter[str](), Counter[str]()
    for group in tally:
        if group[ACTION] is not None and group[ACTION] not in meaning:
            unknown[group[ACTION]] += group.rows
        elif group.fault:
            faults[group.fault] += group.rows
        else:
            used.append(group)
    reason = F.when(~F.col(ACTION).isin(list(meaning)), UNKNOWN_ACTION).otherwise(F.col("fault"))
    rejected = rows.where(reason.isNotNull()).select(reason.alias(REASON), "written.*")
    _refuse_unreadable(raw.name, rejected, faults, sum(group.rows for group in used), settings.max_unreadable)
    if not used:
        raise InputError(_nothing_used(raw.name, unknown, window))

    numbers = {column for column in untyped if all(group[column] for group in used)}
    action = F.coalesce(*(F.when(F.col(ACTION) == word, int(code)) for word, code in meaning.items()))
    events = rows.where(F.col("fault").isNull() & action.isNotNull()).select(
        *(F.col(column).cast("long") if column in numbers else column for column in (SESSION, ITEM)),
        TIME,
        action.cast("byte").alias(ACTION),
        *(column for column in (USER, *DESCRIPTION) if column in rows.columns),
    )
    actions = {a.plural: sum(group.rows for group in used if meaning[group[ACTION]] == a) for a in Action}
    hourly = [(hour, meaning[group[ACTION]], count) for group in used for hour, count in group.hours]
    activity = Activity.of(*np.array(hourly, np.int64).T)
    sieve = Sieve(None if SESSION in raw.rows.columns else settings.session_gap, activity.period, settings.bot_events)
    counts = dict(unknown.most_common()), dict(faults.most_common())
    return Log(events, rejected, actions, *counts, activity, raw.columns, sieve)


def id_column(raw: RawLog, column: str) -> Column:
    kind, value = raw.rows.schema[column].dataType, F.col(column)
    if not isinstance(kind, AtomicType):
        raise InputError(f"The {column} column of {raw.name} holds {kind.simpleString()}, not ids.")
    if isinstance(kind, IntegralType):
        return value.cast("long")
    if isinstance(kind, FractionalType) and not isinstance(kind, DecimalType):
        # pandas turns whole numbers into floats when one is missing. Past 2^53 it has lost digits.
        return F.when((value == F.floor(value)) & (F.abs(value) < 2**53), value.cast("long"))
    text = F.hex(value) if isinstance(kind, BinaryType) else value.cast("string")
    return F.when(F.trim(text) != "", text)


def examples_of(rejected: DataFrame, reason: str, count: int) -> list[str]:
    rows = rejected.where(F.col(REASON) == reason).drop(REASON).head(count)
    return [", ".join((cell or "")[:60] for cell in row).rstrip(", ") for row in rows]


def _parsed(raw: RawLog, settings: Input, window: tuple[int, int]) -> DataFrame:
    """The window's rows, each with its `fault` and its fields as `written`. A log of users has them as its SESSION."""
    owner = SESSION if SESSION in raw.rows.columns else USER
    has_users = USER in raw.rows.columns and isinstance(raw.rows.schema[USER].dataType, AtomicType)
    user = id_column(raw, USER) if has_users else F.lit(None)
    rows = raw.rows.select(
        id_column(raw, owner).alias(SESSION),
        id_column(raw, ITEM).alias(ITEM),
        milliseconds(raw.name, raw.rows, settings.time_format).alias(TIME),
        F.col(ACTION).cast("string"),
        MALFORMED,
        F.struct(*(F.col(owner if n == SESSION else n).cast("string").alias(n) for n in WRITTEN)).alias("written"),
        *[F.when(user.isNull(), 0).otherwise(F.pmod(F.xxhash64(user), F.lit(2**62)) + 1).alias(USER)] * has_users,
        *(field for field in DESCRIPTION if field in raw.rows.columns),
    )
    if window != ALL_TIME:
        rows = rows.where(F.col(TIME).isNull() | F.col(TIME).between(window[0], window[1] - 1))
    return rows.withColumn("fault", _fault(rows, owner))


def _fault(rows: DataFrame, owner: str) -> Column:
    """Why a row cannot be read, or null."""
    fault = F.when(F.col(MALFORMED) == OPEN_QUOTE, OPEN_QUOTE).when(F.col(MALFORMED).isNotNull(), "a broken line")
    for column, name in {SESSION: owner, ITEM: ITEM}.items():
        fault = fault.when(F.col(column).isNull(), f"no {name}")
        if dict(rows.dtypes)[column] == "string":
            fault = fault.when(F.col(column).contains("\ufffd"), UNREADABLE_TEXT)
            fault = fault.when(F.length(column) > MAX_ID_LENGTH, f"an id of over {MAX_ID_LENGTH} characters")
    return fault.when(F.col(TIME).isNull(), UNREADABLE_TIME).when(F.col(ACTION).isNull(), "no action")


def _tally(name: str, rows: DataFrame, untyped: list[str]) -> list[Row]:
    """Count rows by action word, fault and hour, and note whether each untyped column holds only plain integers."""
    integers = [F.every(is_integer(F.col(column))).alias(column) for column in untyped]
    hour = F.floor(F.col(TIME) / HOUR).alias("hour")
    hourly = rows.groupBy(ACTION, "fault", hour).agg(F.count("*").alias("rows"), *integers)
    totals = [F.sum("rows").alias("rows"), F.collect_list(F.array("hour", "rows")).alias("hours")]
    groups = hourly.groupBy(ACTION, "fault").agg(*totals, *(F.every(column).alias(column) for column in untyped))
    tally = groups.limit(MAX_ACTION_WORDS + 1).collect()
    if len(tally) > MAX_ACTION_WORDS:
        raise InputError(
            f"The action column of {name} holds over {MAX_ACTION_WORDS} different words.\n"
            "Name the right one with --set input.columns.action=NAME"
        )
    return tally


def is_integer(text: Column) -> Column:
    """`7`, or `7.0` as pandas writes it beside an empty cell; but not `007`."""
    digits = text.cast("long").cast("string")
    return digits.eqNullSafe(text) | F.concat(digits, F.lit(".0")).eqNullSafe(text)


def _refuse_unreadable(name: str, rejected: DataFrame, faults: Counter[str], readable: int, limit: float) -> None:
    if faults.total() > limit * (faults.total() + readable):
        fault = faults.most_common(1)[0][0]
        raise InputError(
            f"{faults.total():,} of the {faults.total() + readable:,} rows of {name} cannot be read. "
            f"Most have {fault}, such as: {examples_of(rejected, fault, 1)[0]}\n"
            + CURES.get(fault, "Mend them, or leave them out with --set input.max_unreadable=SHARE")
        )


def _nothing_used(name: str, unknown: Counter[str], window: tuple[int, int]) -> str:
    if not unknown:
        return (
            f"{name} has no events{f' between {spelled(window[0])} and {spelled(window[1])}' * (window != ALL_TIME)}."
        )
    words = [word[:40] for word, _ in unknown.most_common(10)]
    return (
        f"None of the actions in {name} is known. It has: {', '.join(words)}.\n"
        f"Say what they mean, as in --set input.actions.click={words[0]}"
    )
