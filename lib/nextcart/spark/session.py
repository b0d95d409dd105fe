"""A SparkSession for a job, with Spark's own output kept in a log file."""

import logging
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from nextcart.errors import NextcartError
from nextcart.home import cache_folder, packaged_toml
from nextcart.spark.cluster import Cluster
from nextcart.spark.jvm import Work
from nextcart.spark.launch import launch_settings, prepare_environment
from nextcart.spark.shipping import ship_package
from nextcart.storage import S3_SETTINGS, Location

LOGS_KEPT = 50
SHUFFLE_PARTITIONS = "spark.sql.shuffle.partitions"
HADOOP_S3_ENDPOINT = "s3.amazonaws.com"  # Its default, which would pin Arrow to one region.


@contextmanager
def command_session(*paths: str, work: Work = "scoring") -> Iterator[SparkSession]:
    """Join the Spark that is running or that spark-submit started, or start one here for a job on these paths."""
    borrowed = SparkSession.getActiveSession()
    log = None if borrowed or "PYSPARK_GATEWAY_PORT" in os.environ else _new_log()
    try:
        spark = start_local(paths, log, work) if log else SparkSession.builder.appName("nextcart").getOrCreate()
        try:
            spark.sparkContext.setLogLevel("WARN")
            yield spark
        finally:
            if not borrowed:
                spark.stop()
    except (Py4JError, PySparkException) as error:
        logging.getLogger("pyspark").error("The job failed", exc_info=error)
        raise NextcartError(f"Spark failed: {cause_of(error)}" + (f"\nThe details are in {log}" * bool(log))) from error


def start_local(paths: tuple[str, ...], log: Path, work: Work = "scoring") -> SparkSession:
    settings = launch_settings(paths, local=True, work=work)
    prepare_environment(local=True)
    for library in ("py4j", "pyspark", "XGBoost-PySpark", "SparkXGBRanker"):
        logger = logging.getLogger(library)
        logger.handlers, logger.propagate = [logging.FileHandler(log)], False
    with _output_to(log):  # The JVM and its Python workers inherit it.
        spark = SparkSession.builder.master("local[*]").appName("nextcart").config(map={**settings}).getOrCreate()
    Thread(target=_start_workers, args=[spark], daemon=True).start()
    return spark


@contextmanager
def job_settings(spark: SparkSession) -> Iterator[None]:
    """Make a session ready for nextcart's jobs, and leave its settings as they were."""
    ship_package(spark)
    settings = packaged_toml("spark")["job"]
    before = {key: spark.conf.get(key, None) for key in [*settings, SHUFFLE_PARTITIONS]}
    description = spark.sparkContext.getLocalProperty("spark.job.description")
    for key, value in settings.items():
        spark.conf.set(key, value)
    size_shuffles(spark)
    try:
        yield
    finally:
        spark.sparkContext.setJobDescription(description or "")
        for key, old in before.items():
            if old is None:
                spark.conf.unset(key)
            else:
                spark.conf.set(key, old)


def size_shuffles(spark: SparkSession) -> None:
    """Fit shuffles of items to the executors alive now. Those of events choose their own counts."""
    spark.conf.set(SHUFFLE_PARTITIONS, str(Cluster.of(spark).slots))


def locate(spark: SparkSession, url: str | os.PathLike[str]) -> Location:
    """A location that is reached with the same keys and endpoint as this Spark uses."""
    hadoop = spark.sparkContext._jsc.hadoopConfiguration()
    settings = {key: hadoop.get(key) or "" for key, _ in S3_SETTINGS.values()}
    return Location.of(url, {key: value for key, value in settings.items() if value != HADOOP_S3_ENDPOINT})


def cause_of(error: BaseException) -> str:
    """The line of a JVM's or a Python worker's stack trace that says what went wrong."""
    lines = [line for line in str(error).splitlines() if line and not line[0].isspace()]
    causes = [line for line in lines if "Error: " in line or "Exception: " in line] or lines or [repr(error)]
    return causes[-1].removeprefix("Caused by: ").lstrip(": ")[:500]


def _start_workers(spark: SparkSession) -> None:
    """Python's workers import their libraries while the driver is still planning its first job."""
    with suppress(Exception):  # A command that fails at once stops Spark under this.
        spark.sparkContext.parallelize([0], 1).map(int).collect()


def _new_log() -> Path:
    folder = cache_folder("logs")
    for old in sorted(folder.glob("spark-*.log"))[:-LOGS_KEPT]:
        old.unlink(missing_ok=True)
    return folder / f"spark-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.log"


@contextmanager
def _output_to(log: Path) -> Iterator[None]:
    sys.stdout.flush()
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    with log.open("ab") as file:
        for descriptor in saved:
            os.dup2(file.fileno(), descriptor)
    try:
        yield
    finally:
        for descriptor, original in saved.items():
            os.dup2(original, descriptor)
            os.close(original)
