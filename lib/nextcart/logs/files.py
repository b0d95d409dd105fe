"""A log's files as one frame with an event's columns, their values still as the shop wrote them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from typing import NamedTuple
from urllib.parse import unquote

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, StructType

from nextcart.errors import InputError
from nextcart.logs.delimited import OVERFLOW, Dialect, read_delimited, sniff
from nextcart.logs.vocabulary import REQUIRED, layouts, require_columns
from nextcart.names import ACTION
from nextcart.settings.logs import Input
from nextcart.spark.session import cause_of, locate
from nextcart.storage import Location

HEAD_BYTES = 100_000
READ_WHOLE_BYTES = 64 << 20
MALFORMED = "malformed"
UNSTATED = "(the log has no actions)"
CORRUPT = "_corrupt_record"
GLOB = r"[*?\[\]{}]"


class LogFile(NamedTuple):
    location: Location
    size: int
    modified: float

    @property
    def pattern(self) -> str:
        """The file's URL for Spark, which takes every path as a glob."""
        return _escaped(self.location.url)

    @property
    def identity(self) -> tuple[str, int, float]:
        return self.location.url, self.size, self.modified


class RawLog(NamedTuple):
    name: str
    rows: DataFrame
    """SESSION or USER, ITEM, TIME, ACTION and any of the DESCRIPTION, of any type. A broken line has MALFORMED text."""
    typed: bool
    """False where the format cannot tell a number from text."""
    columns: dict[str, str]
    """The log's own name for each field."""


def list_files(spark: SparkSession, log: str) -> list[LogFile]:
    """The files of a log, which is a file, a folder or a glob."""
    root = locate(spark, log)
    pattern = _escaped(root.url) if root.exists() else root.url
    try:
        listing = spark.read.format("binaryFile").option("recursiveFileLookup", "true").load(pattern)
    except AnalysisException as error:
        raise InputError(f"{log} does not exist.") from error
    found = listing.where("length > 0").select("path", "length", F.col("modificationTime").cast("double")).collect()
    if not found:
        raise InputError(f"{log} is empty.")
    return [LogFile(_beside(root, unquote(url)), size, modified) for url, size, modified in sorted(found)]


def read_files(
    spark: SparkSession, log: str, files: list[LogFile], settings: Input, required: Sequence[str] = REQUIRED
) -> RawLog:
    """Read files by what they hold, whatever they are called."""
    name = log.rstrip("/").rpartition("/")[2]
    with ThreadPoolExecutor(16) as pool:
        forms = list(pool.map(lambda file: _form(file, settings), files))
    groups: dict[str | Dialect, list[str]] = defaultdict(list)
    for file, form in zip(files, forms, strict=True):
        groups[form].append(file.pattern)

    parts, partitioning = [], _partitioning(spark, log, files)
    for form, urls in groups.items():
        reader = spark.read.options(**partitioning)
        if isinstance(form, Dialect):
            rows = read_delimited(reader, urls, form)
            parts.append(_fields(name, rows, [*form.names, *rows.columns[len(form.names) :]], settings, required))
        else:
            parts.append(from_frame(name, reader.format(form).load(urls), settings, required))
    rows = reduce(lambda one, other: one.unionByName(other, allowMissingColumns=True), [part.rows for part in parts])
    return RawLog(name, rows, all(isinstance(form, str) for form in groups), parts[0].columns)


def from_frame(name: str, frame: DataFrame, settings: Input, required: Sequence[str] = REQUIRED) -> RawLog:
    """Take the events of a frame with one event a row, or in one of the nested layouts of `conf/log.toml`."""
    arrays = [field for field in frame.schema if isinstance(field.dataType, ArrayType)]
    nested = {field.name.lower() for field in arrays if isinstance(field.dataType.elementType, StructType)}  # type: ignore[attr-defined]
    for title, layout in layouts().items():
        if nested >= set(layout["nested"]):
            broken = {CORRUPT} & set(frame.columns) if "*" not in layout["select"] else set()
            try:
                flat = frame.selectExpr(*layout["select"], *broken)
            except AnalysisException as error:
                raise InputError(f"{name} is laid out much like {title}, but not quite: {cause_of(error)}") from error
            frame = flat.drop(*layout["nested"])
            break
    return _fields(name, frame, frame.columns, settings, required)


def _fields(name: str, frame: DataFrame, names: list[str], settings: Input, required: Sequence[str]) -> RawLog:
    positions = require_columns(name, names, settings.columns, required)
    faults = [position for position, column in enumerate(frame.columns) if column in (OVERFLOW, CORRUPT)]
    fields = {ACTION: F.lit(UNSTATED), MALFORMED: F.col(f"_c{faults[0]}") if faults else F.lit(None).cast("string")}
    fields |= {field: F.col(f"_c{position}") for field, position in positions.items()}
    by_position = frame.toDF(*(f"_c{position}" for position in range(len(frame.columns))))
    rows = by_position.select(*(value.alias(field) for field, value in fields.items()))
    return RawLog(name, rows, True, {field: names[position] for field, position in positions.items()})


def root_of(spark: SparkSession, log: str) -> Location:
    """The log itself, or the folder that a glob starts from."""
    root = locate(spark, log)
    while not root.exists():
        root = root.parent
    return root


def folders_below(root: Location, file: LogFile) -> list[str]:
    return file.location.url.removeprefix(root.url).split("/")[1:-1]


def _partitioning(spark: SparkSession, log: str, files: list[LogFile]) -> dict[str, str]:
    """The option under which folders such as `type=carts` become columns."""
    root = root_of(spark, log)
    folders = [folders_below(root, file) for file in files]
    partitioned = all(names and all("=" in name for name in names) for names in folders)
    return {"basePath": root.url} if partitioned else {}


def _form(file: LogFile, settings: Input) -> str | Dialect:
    name, head = file.location.name, file.location.head(HEAD_BYTES)
    if head.startswith(b"PAR1"):
        with file.location.reading() as parquet:
            if parquet.read_at(4, file.size - 4) != b"PAR1":
                raise InputError(f"{name} is cut short: it does not end as a Parquet file does.")
        return "parquet"
    if b"\0" in head:
        raise InputError(
            f"{name} is neither Parquet nor text in UTF-8. Save it as Parquet, or as CSV or JSONL in UTF-8."
        )
    text = head.decode("utf-8-sig", errors="replace").lstrip()
    if not text:
        raise InputError(f"{name} is empty.")
    if re.match(r"\[\s*\n|\{\s*\n", text):
        raise InputError(f"{name} is JSON that spans lines. Write one event, or one session, on each line (JSONL).")
    if re.match(r"\[?\s*\{", text) or re.match(r'.*\n\s*\{"', text):  # Or under a title or a comment.
        return "json"
    return sniff(name, text, file.size <= READ_WHOLE_BYTES, settings)


def _beside(root: Location, url: str) -> Location:
    """Another file of the same store, from the URL that Hadoop gives it."""
    if root.is_local:
        return Location.of(url.removeprefix("file:"))
    origin = "/".join(root.url.split("/")[:3])
    prefix = root.path.removesuffix(root.url.removeprefix(origin))
    return Location(url, root.store, f"{prefix}/{url.split('/', 3)[3]}")


def _escaped(url: str) -> str:
    return re.sub(GLOB, lambda match: f"\\{match[0]}", url)
