"""A training run: its log, its settings and its folder."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession

from nextcart.errors import InputError
from nextcart.index.building import Facts
from nextcart.locking import locked
from nextcart.logs.activity import Activity
from nextcart.logs.batch import one_batch
from nextcart.logs.files import list_files
from nextcart.logs.sessions import used
from nextcart.logs.source import LogSource
from nextcart.logs.split import CUT, PART, RANKERS
from nextcart.model.versions import CURRENT, METRICS, REPORT
from nextcart.settings.schema import Settings
from nextcart.spark.cluster import refuse_unshared
from nextcart.storage import Location

SAMPLE_CUTS = 2000
MARKER = "nextcart.json"
OWN_NAMES = {"work", "models", CURRENT, METRICS, REPORT, "mlflow.db", "mlflow"}


@dataclass
class Run:
    spark: SparkSession
    log: str | DataFrame
    folder: Location
    settings: Settings
    items: str | None = None
    """A file that describes the items."""
    records: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Of the stages that are up to date."""
    inherited: dict[str, Any] | None = None
    """In a refresh, the metrics of the model that it starts from."""
    confirm_claim: Callable[[], None] = lambda: None
    """Fails if another run has taken the folder."""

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

    def clear_work(self) -> None:
        """Nothing made from an earlier log stays. The records go first, so that none outlives its files."""
        (self.work / "records").delete()
        self.work.delete()

    def metrics(self) -> dict[str, Any]:
        """What `metrics.json` holds."""
        metrics, stages = dict(self.inherited or {}), {}
        for name, record in self.records.items():
            stages[name] = record["usage"] | record["facts"]
            metrics |= stages[name].pop("metrics", {})
        return metrics | ({"stages": stages} if self.inherited is None else {"refresh": {"stages": stages}})

    @property
    def sessions(self) -> DataFrame:
        return used(self.read("sessions"))

    @property
    def activity(self) -> Activity:
        return Activity.from_json((self.work / "survey.json").read_json()["activity"])

    def cuts(self, part: str) -> pa.Table:
        return (self.work / "cuts").read_parquet().filter(pc.field(PART) == part).sort_by(CUT)

    def sample_of_cuts(self) -> pa.RecordBatch:
        return one_batch(self.cuts(RANKERS)[:SAMPLE_CUTS])

    @cached_property
    def source(self) -> LogSource:
        source = LogSource(self.spark, self.log, self.settings.window)
        if any(file.location.url.startswith(f"{self.folder.url}/") for file in source.files):
            raise InputError(f"The log {self.log} includes files in the run folder {self.folder}. Keep them apart.")
        return source

    @cached_property
    def log_identity(self) -> Any:
        """Something that changes whenever the log may have."""
        items = list_files(self.spark, self.items) if self.items else []
        return [self.source.identity(self.settings.input), [file.identity for file in items]]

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
        with locked(self.folder) as self.confirm_claim:
            yield
