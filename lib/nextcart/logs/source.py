"""A log wherever it is kept, and the window of it that is wanted."""

import time
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from nextcart.errors import InputError
from nextcart.logs.activity import spelled
from nextcart.logs.events import ALL_TIME, Log, clean_events
from nextcart.logs.files import LogFile, RawLog, folders_below, from_frame, list_files, read_files, root_of
from nextcart.logs.partitions import Span, day_of_rows, span_of, spans_of_table
from nextcart.names import DAY, LATEST, SECOND
from nextcart.settings.logs import Input, Window
from nextcart.settings.values import bound_of, is_relative

TABLE = "table:"


@dataclass
class LogSource:
    spark: SparkSession
    log: str | DataFrame
    """A file, a folder, a glob, `table:NAME`, or a frame."""
    window: Window = field(default_factory=Window)

    def read(self, settings: Input) -> Log:
        span = self._span(settings)
        return clean_events(self._raw(settings, span), settings, span)

    def identity(self, settings: Input) -> Any:
        """Something that changes when the window's events may have, and otherwise stays."""
        if self.files:
            dated = all(span for _, span in self._dated)
            return [file.identity for file in self._within(self._span(settings) if dated else ALL_TIME)]
        rows = self._raw(settings, self._span(settings)).rows
        written = F.xxhash64(*(F.col(column).cast("string") for column in rows.columns)).cast("decimal(38)")
        return [str(rows.dtypes), *map(str, rows.select(F.count("*"), F.sum(written)).collect()[0])]

    @cached_property
    def files(self) -> list[LogFile]:
        return list_files(self.spark, self.log) if isinstance(self.log, str) and not self._table else []

    @property
    def _table(self) -> str | None:
        return self.log.removeprefix(TABLE) if isinstance(self.log, str) and self.log.startswith(TABLE) else None

    @cached_property
    def _frame(self) -> DataFrame:
        try:
            return self.spark.table(self._table) if self._table else self.log  # type: ignore[return-value]
        except AnalysisException as error:
            raise InputError(f"Spark's catalog has no table {self._table}.") from error

    @cached_property
    def _dated(self) -> list[tuple[LogFile, Span | None]]:
        root = root_of(self.spark, str(self.log))
        return [(file, span_of(folders_below(root, file))) for file in self.files]

    def _within(self, wanted: Span) -> list[LogFile]:
        return [file for file, span in self._dated if not span or (span[0] < wanted[1] and wanted[0] < span[1])]

    def _raw(self, settings: Input, span: Span) -> RawLog:
        if self.files:
            if not (files := self._within(span)):
                raise InputError(f"{self.log} has no partition between {spelled(span[0])} and {spelled(span[1])}.")
            return read_files(self.spark, str(self.log), files, settings)
        frame = self._frame
        if self._table and (day := day_of_rows(self.spark, self._table)) is not None:
            frame = frame.where(day.isNull() | ((day < span[1]) & (day + DAY > span[0])))
        return from_frame(self._table or "The DataFrame", frame, settings)

    def _span(self, settings: Input) -> Span:
        since, until = self.window.since, self.window.until
        end = self._end(settings) if is_relative(until or since) else LATEST
        stop = bound_of(until, end) if until else end
        start = bound_of(since, min(stop, end)) if since else 0
        if start >= stop:
            raise InputError(f"--since {since} is not before --until {until}.")
        return max(start, 0), min(stop, LATEST)

    def _end(self, settings: Input) -> int:
        """The end of the log's last day. Only its newest partition is read, where it has them."""
        spans = [span for _, span in self._dated] if self.files else spans_of_table(self.spark, self._table)
        tomorrow = int(time.time() * SECOND) + DAY
        newest = max((span[0] for span in spans if span and span[0] < tomorrow), default=None)
        raw = self._raw(settings, ALL_TIME if newest is None else (newest, newest + 1))
        return (clean_events(raw, settings).activity.period[1] // DAY + 1) * DAY
