"""Raw rows as clean events, with an account of every row that is left out."""

from collections import Counter
from typing import NamedTuple

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F
from pyspark.sql.types import AtomicType, BinaryType, DecimalType, FractionalType, IntegralType

from nextcart.errors import InputError
from nextcart.logs.files import MALFORMED, UNSTATED, RawLog
from nextcart.logs.times import milliseconds
from nextcart.logs.vocabulary import action_words, plain
from nextcart.names import ACTION, DESCRIPTION, ITEM, SESSION, TIME, Action
from nextcart.settings.schema import Input

MAX_ID_LENGTH = 1000
MAX_ACTION_WORDS = 1000
UNREADABLE_TIME = "an unreadable time"
UNREADABLE_TEXT = "text that is not UTF-8"
NO_ACTIONS = "No action column, so every event is a click. If there is one: --set input.columns.action=NAME"
CURES = {
    UNREADABLE_TIME: "Give the format with --set input.time_format=FORMAT",
    UNREADABLE_TEXT: "Save the file as UTF-8.",
}


class Log(NamedTuple):
    events: DataFrame
    """SESSION and ITEM (long or string), TIME (milliseconds), ACTION (byte), and any of the DESCRIPTION."""
    size: int
    actions: dict[str, int]
    set_aside: dict[str, int]
    """How many rows were left out, by reason."""
    doubts: list[str]

    @property
    def notes(self) -> list[str]:
        reasons = list(self.set_aside.items())[:10]
        return self.doubts + [f"Not used: {rows:,} row{'s' * (rows > 1)} with {reason}." for reason, rows in reasons]


def clean_events(raw: RawLog, settings: Input) -> Log:
    """Read the log once to learn its words and faults, and stop if too much of it cannot be read."""
    described = [field for field in DESCRIPTION if field in raw.rows.columns]
    rows = raw.rows.select(
        *(id_column(raw, column) for column in (SESSION, ITEM)),
        milliseconds(raw.name, raw.rows, settings.time_format).alias(TIME),
        F.col(ACTION).cast("string"),
        F.col(TIME).cast("string").alias("written"),
        MALFORMED,
        *described,
    )
    rows = rows.withColumn("fault", _fault(rows))
    untyped = [] if raw.typed else [SESSION, ITEM]
    tally = _tally(raw.name, rows, untyped)

    words = action_words(settings.actions) | {plain(UNSTATED): Action.CLICK}
    meaning = {group[ACTION]: words[plain(group[ACTION])] for group in tally if plain(group[ACTION]) in words}
    used = [group for group in tally if group[ACTION] in meaning and not group.fault]
    unknown = [group for group in tally if group[ACTION] not in meaning and group[ACTION] is not None]
    _refuse_unreadable(raw.name, rows, [group for group in tally if group not in unknown], settings.max_unreadable)
    if not used:
        raise InputError(_nothing_used(raw.name, unknown))

    set_aside: Counter[str] = Counter()
    for group in tally:
        if group not in used:
            set_aside[f"the action {group[ACTION][:40]!r}" if group in unknown else group.fault] += group.rows
    actions = {a.plural: sum(group.rows for group in used if meaning[group[ACTION]] == a) for a in Action}
    numbers = {column for column in untyped if all(group[column] for group in used)}
    action = F.coalesce(*(F.when(F.col(ACTION) == word, int(code)) for word, code in meaning.items()))
    events = rows.where(F.col("fault").isNull() & action.isNotNull()).select(
        *(F.col(column).cast("long") if column in numbers else column for column in (SESSION, ITEM)),
        TIME,
        action.cast("byte").alias(ACTION),
        *described,
    )
    doubts = [NO_ACTIONS] if UNSTATED in meaning else []
    return Log(events, sum(actions.values()), actions, dict(set_aside.most_common()), doubts)


def id_column(raw: RawLog, column: str) -> Column:
    kind, value = raw.rows.schema[column].dataType, F.col(column)
    if not isinstance(kind, AtomicType):
        raise InputError(f"The {column} column of {raw.name} holds {kind.simpleString()}, not ids.")
    if isinstance(kind, IntegralType):
        return value.cast("long").alias(column)
    if isinstance(kind, FractionalType) and not isinstance(kind, DecimalType):
        # pandas turns whole numbers into floats when one is missing. Past 2^53 it has lost digits.
        return F.when((value == F.floor(value)) & (F.abs(value) < 2**53), value.cast("long")).alias(column)
    text = F.hex(value) if isinstance(kind, BinaryType) else value.cast("string")
    return F.when(F.trim(text) != "", text).alias(column)


def _fault(rows: DataFrame) -> Column:
    """Why a row cannot be read, or null."""
    fault = F.when(F.col(MALFORMED), "a broken line")
    for column in (SESSION, ITEM):
        fault = fault.when(F.col(column).isNull(), f"no {column}")
        if dict(rows.dtypes)[column] == "string":
            fault = fault.when(F.col(column).contains("\ufffd"), UNREADABLE_TEXT)
            fault = fault.when(F.length(column) > MAX_ID_LENGTH, f"an id of over {MAX_ID_LENGTH} characters")
    return fault.when(F.col(TIME).isNull(), UNREADABLE_TIME).when(F.col(ACTION).isNull(), "no action")


def _tally(name: str, rows: DataFrame, untyped: list[str]) -> list[Row]:
    """Count rows by action word and fault, and note whether each untyped column holds only plain integers."""
    integers = [F.every(F.col(c).cast("long").cast("string").eqNullSafe(F.col(c))).alias(c) for c in untyped]
    groups = rows.groupBy(ACTION, "fault").agg(F.count("*").alias("rows"), *integers)
    tally = groups.limit(MAX_ACTION_WORDS + 1).collect()
    if len(tally) > MAX_ACTION_WORDS:
        raise InputError(
            f"The action column of {name} holds over {MAX_ACTION_WORDS} different words.\n"
            "Name the right one with --set input.columns.action=NAME"
        )
    return tally


def _refuse_unreadable(name: str, rows: DataFrame, tally: list[Row], limit: float) -> None:
    faulty = [group for group in tally if group.fault]
    unreadable, total = sum(group.rows for group in faulty), sum(group.rows for group in tally)
    if unreadable > limit * total:
        fault = max(faulty, key=lambda group: group.rows).fault
        (example,) = rows.where(F.col("fault") == fault).select(SESSION, ITEM, "written", ACTION).head(1)
        raise InputError(
            f"{unreadable:,} of the {total:,} rows of {name} cannot be read. Most have {fault}, such as: "
            f"{', '.join('' if cell is None else str(cell)[:60] for cell in example)}\n"
            + CURES.get(fault, "Mend them, or leave them out with --set input.max_unreadable=SHARE")
        )


def _nothing_used(name: str, unknown: list[Row]) -> str:
    if not unknown:
        return f"{name} has no events."
    words = [group[ACTION][:40] for group in sorted(unknown, key=lambda group: -group.rows)[:10]]
    return (
        f"None of the actions in {name} is known. It has: {', '.join(words)}.\n"
        f"Say what they mean, as in --set input.actions.click={words[0]}"
    )
