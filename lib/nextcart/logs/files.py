"""A log's files as one frame with an event's four columns, their values still as the shop wrote them."""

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
from nextcart.logs.vocabulary import REQUIRED, require_columns
from nextcart.names import ACTION
from nextcart.settings.schema import Input
from nextcart.spark.session import locate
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


class RawLog(NamedTuple):
    name: str
    rows: DataFrame
    """SESSION, ITEM, TIME and ACTION, of any type, any of the DESCRIPTION, and whether the row is MALFORMED."""
    typed: bool
    """False where the format cannot tell a number from text."""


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

    frames, partitioning = [], _partitioning(spark, log, files)
    for form, urls in groups.items():
        reader = spark.read.options(**partitioning)
        if isinstance(form, Dialect):
            rows = read_delimited(reader, urls, form)
            frames.append(_fields(name, rows, [*form.names, *rows.columns[len(form.names) :]], settings, required))
        else:
            frames.append(from_frame(name, reader.format(form).load(urls), settings, required).rows)
    rows = reduce(lambda one, other: one.unionByName(other, allowMissingColumns=True), frames)
    return RawLog(name, rows, typed=all(isinstance(form, str) for form in groups))


def from_frame(name: str, frame: DataFrame, settings: Input, required: Sequence[str] = REQUIRED) -> RawLog:
    """Take the events of a frame with one event a row or, as OTTO has it, one session a row."""
    for field in frame.schema:
        nested = isinstance(field.dataType, ArrayType) and isinstance(field.dataType.elementType, StructType)
        if nested and field.name.lower() == "events":
            frame = frame.select("*", F.inline_outer(field.name)).drop(field.name)
    return RawLog(name, _fields(name, frame, frame.columns, settings, required), typed=True)


def _fields(name: str, frame: DataFrame, names: list[str], settings: Input, required: Sequence[str]) -> DataFrame:
    positions = require_columns(name, names, settings.columns, required)
    faults = [position for position, column in enumerate(frame.columns) if column in (OVERFLOW, CORRUPT)]
    fields = {ACTION: F.lit(UNSTATED), MALFORMED: F.col(f"_c{faults[0]}").isNotNull() if faults else F.lit(False)}
    fields |= {field: F.col(f"_c{position}") for field, position in positions.items()}
    by_position = frame.toDF(*(f"_c{position}" for position in range(len(frame.columns))))
    return by_position.select(*(value.alias(field) for field, value in fields.items()))


def _partitioning(spark: SparkSession, log: str, files: list[LogFile]) -> dict[str, str]:
    """The option under which folders such as `type=carts` become columns."""
    root = locate(spark, log)
    while not root.exists():  # It is a glob.
        root = root.parent
    folders = [
        file.location.parent.url.removeprefix(root.url).split("/")[1:]
        for file in files
        if file.location.url != root.url
    ]
    partitioned = any(folders) and all(names and all("=" in name for name in names) for names in folders)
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
    if re.match(r"\[?\s*\{", text):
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
