"""CSV and its kin, as people save them: any usual separator, a title above the header, empty rows."""

import csv
from functools import reduce
from operator import and_
from typing import NamedTuple

from pyspark.sql import Column, DataFrame, DataFrameReader
from pyspark.sql import functions as F

from nextcart.errors import InputError
from nextcart.logs.vocabulary import SEPARATORS, match_columns
from nextcart.settings.logs import Input

HEADER_WITHIN_LINES = 30
OVERFLOW = "_overflow"
"""Not null in a row that has more cells than the header."""
OPEN_QUOTE = "a quote that is never closed"
"""The OVERFLOW of a row that has taken in the rows below it."""


class Dialect(NamedTuple):
    separator: str
    names: tuple[str, ...]
    preamble: tuple[tuple[str, ...], ...]
    """The rows that are not events: the header and what stands above it."""
    multiline: bool
    line_end: str


def sniff(file: str, head: str, whole: bool, settings: Input) -> Dialect:
    """Find the header in a file's first lines. Spark cannot split a file that it reads `whole`."""
    lines = head.splitlines(keepends=True)
    tables = {separator: _rows(lines, separator) for separator in SEPARATORS}
    if settings.header:
        separator = min(tables, key=lambda separator: abs(len(tables[separator][0]) - len(settings.header or [])))
        names, preamble = tuple(settings.header), [tuple(settings.header)]
    else:
        places = [(separator, at) for separator, rows in tables.items() for at in range(len(rows))]
        separator, at = max(
            (place for place in places if place[1] < HEADER_WITHIN_LINES),
            key=lambda place: _likeness(tables[place[0]][place[1]], settings),
        )
        names, preamble = tables[separator][at], tables[separator][: at + 1]
        if not match_columns(names, settings.columns) and any(name.isdigit() for name in names):
            raise InputError(
                f"{file} has no header. It starts: {lines[0].strip()[:200]}\n"
                """Name its columns in order, as in --set 'input.header=["session", "item", "time", "action"]'"""
                "\nWrite user for a column of users, and any other word for one that is not needed."
            )
    broken_lines = any("\n" in cell for row in tables[separator][:-1] for cell in row)
    return Dialect(separator, names, tuple(preamble), whole or broken_lines, "\n" if "\n" in head else "\r")


def read_delimited(reader: DataFrameReader, urls: list[str], dialect: Dialect) -> DataFrame:
    """The rows as text: a column for each of the dialect's names, then OVERFLOW and any partition columns."""
    cells = [f"_c{position}" for position in range(len(dialect.names))]
    rows = reader.csv(
        urls,
        schema=", ".join(f"{name} string" for name in [*cells, OVERFLOW]),
        sep=dialect.separator,
        escape='"',
        multiLine=dialect.multiline,
        lineSep=dialect.line_end if dialect.multiline else None,  # Spark would go by the first line's alone.
        ignoreLeadingWhiteSpace=True,
        ignoreTrailingWhiteSpace=True,
    )
    if dialect.multiline:
        text, cell = F.concat_ws("", *cells), rf"[^\r\n{dialect.separator}]*"
        a_row = rf"[\r\n](?=.*\d{{4}})({cell}[{dialect.separator}]){{{len(cells) - 1}}}{cell}[\r\n]"
        swallowed = text.contains(dialect.line_end) & F.concat(text, F.lit("\n")).rlike(a_row)
        rows = rows.withColumn(OVERFLOW, F.when(swallowed, OPEN_QUOTE).otherwise(F.col(OVERFLOW)))
    for row in {*dialect.preamble, ()}:
        rows = rows.where(~_equals(cells, row))
    return rows


def _rows(lines: list[str], separator: str) -> list[tuple[str, ...]]:
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [tuple(cell.strip() for cell in row) for row in rows if row]


def _likeness(row: tuple[str, ...], settings: Input) -> tuple[int, int]:
    return len(match_columns(row, settings.columns)), sum(map(bool, row))


def _equals(cells: list[str], row: tuple[str, ...]) -> Column:
    values = [*row, *[""] * len(cells)]
    texts = [F.coalesce(cell, F.lit("")) for cell in cells]
    matches = [text == value for text, value in zip(texts, values, strict=False)]
    return reduce(and_, matches[1:], matches[0] | (texts[0] == f"\ufeff{values[0]}"))
