"""A training run: its log, its settings and its folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc
from filelock import FileLock, Timeout
from pyspark.sql import DataFrame, SparkSession

from nextcart.errors import InputError
from nextcart.index.building import Facts
from nextcart.logs.files import LogFile, RawLog, from_frame, list_files, read_files
from nextcart.logs.split import CUT, PART, RANKERS
from nextcart.settings.schema import Settings
from nextcart.spark.cluster import refuse_unshared
from nextcart.storage import Location

SAMPLE_CUTS = 2000
MARKER = "nextcart.json"
OWN_NAMES = {"work", "models", "current.json", "metrics.json", "mlflow.db", "mlflow"}


@dataclass
class Run:
    spark: SparkSession
    log: str | DataFrame
    folder: Location
    settings: Settings
    items: str | None = None
    """A file that describes the items."""

    @property
    def work(self) -> Location:
        """What stages leave for each other. No model depends on it."""
        return self.folder / "work"

    def read(self, name: str) -> DataFrame:
        return self.spark.read.parquet((self.work / name).url)

    def write(self, frame: DataFrame, name: str) -> None:
        frame.write.parquet((self.work / name).url, mode="overwrite")

    def record_file(self, stage: str) -> Location:
        return self.work / "records" / f"{stage}.json"

    def facts(self, stage: str) -> Facts:
        """What a finished stage found."""
        return dict(self.record_file(stage).read_json()["facts"])

    def sample_of_cuts(self) -> pa.RecordBatch:
        cuts = (self.work / "cuts").read_parquet().filter(pc.field(PART) == RANKERS)
        sample = cuts.sort_by(CUT)[:SAMPLE_CUTS]
        return pa.record_batch([column.combine_chunks() for column in sample.columns], sample.schema)

    def raw_log(self) -> RawLog:
        if isinstance(self.log, DataFrame):
            return from_frame("The DataFrame", self.log, self.settings.input)
        return read_files(self.spark, self.log, self._files, self.settings.input)

    @cached_property
    def log_identity(self) -> Any:
        """Something that changes whenever the log may have."""
        if isinstance(self.log, DataFrame):
            return uuid4().hex
        items = list_files(self.spark, self.items) if self.items else []
        return [(file.location.url, file.size, file.modified) for file in self._files + items]

    @cached_property
    def _files(self) -> list[LogFile]:
        files = list_files(self.spark, str(self.log))
        if any(file.location.url.startswith(f"{self.folder.url}/") for file in files):
            raise InputError(f"The log {self.log} includes files in the run folder {self.folder}. Keep them apart.")
        return files

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Take the folder, unless that would write over someone else's files or into another run."""
        _ = self.log_identity  # A log that is missing leaves no folder behind.
        if self.folder.is_file():
            raise InputError(f"{self.folder} is a file. --out takes a folder.")
        names = {child.name for child in self.folder.children()}
        if MARKER not in names:
            if clashes := sorted(names & OWN_NAMES):
                raise InputError(
                    f"{self.folder} holds {clashes[0]}, which nextcart did not write. Choose another --out."
                )
            (self.folder / MARKER).write_json({"kind": "nextcart run"})
        refuse_unshared(self.spark, self.folder / MARKER)
        if not self.folder.is_local:
            yield
            return
        try:
            lock = FileLock((self.folder / ".lock").path, timeout=0).acquire()
        except Timeout as error:
            raise InputError(f"Another run is using {self.folder}. Wait for it, or choose another --out.") from error
        with lock:
            yield
