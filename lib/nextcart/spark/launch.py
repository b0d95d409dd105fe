"""What Spark must be told before its JVM starts."""

import os
import sys
from collections.abc import Sequence

import psutil

from nextcart.home import packaged_toml
from nextcart.spark.installation import Installation
from nextcart.spark.jars import find_jars
from nextcart.spark.java import checked_java
from nextcart.spark.jvm import Work, jvm_options
from nextcart.storage import S3_SCHEMES, s3_settings


def launch_settings(paths: Sequence[str], local: bool, work: Work) -> dict[str, str]:
    """Check Java, find the jars, and choose the settings for a job that names these paths, its log first."""
    spark, presets = Installation.find(), packaged_toml("spark")
    java = checked_java(spark.major)
    on_s3 = any(f"{scheme}://" in path for path in paths for scheme in S3_SCHEMES)
    settings = presets["launch"] | {"spark.jars": ",".join(jar.as_uri() for jar in find_jars(spark, on_s3))}
    if on_s3:
        settings |= presets["s3"] | _s3_address()
    if local:
        # The rest is for the Python workers and the boosters, which live outside the heap.
        settings |= presets["local"] | {"spark.driver.memory": f"{psutil.virtual_memory().total // 3 >> 20}m"}
        settings["spark.driver.extraJavaOptions"] = jvm_options(java, spark.home, next(iter(paths), ""), work)
    return settings


def prepare_environment(local: bool) -> None:
    """Set the variables that Spark's launch scripts read."""
    os.environ.setdefault("PYSPARK_DRIVER_PYTHON", sys.executable)
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    if local:
        os.environ["PYSPARK_PYTHON"] = sys.executable
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")


def _s3_address() -> dict[str, str]:
    """Spark passes the environment's keys on to Hadoop, but not its endpoint or region."""
    s3, settings = s3_settings({}), {}
    if "endpoint_override" in s3:
        settings = {"endpoint": s3["endpoint_override"], "path.style.access": "true"}
    if "region" in s3:
        settings["endpoint.region"] = s3["region"]
    return {f"spark.hadoop.fs.s3a.{key}": value for key, value in settings.items()}
