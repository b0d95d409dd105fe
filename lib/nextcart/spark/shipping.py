"""The package as a zip, so that executors need only its dependencies installed."""

import io
import zipfile
from pathlib import Path

from pyspark.sql import SparkSession

from nextcart.home import cache_folder, code_version, package_files
from nextcart.storage import Location


def package_zip() -> Path:
    archive = cache_folder("package") / f"nextcart-{code_version()}.zip"
    if not archive.exists():
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as members:
            for name, file in package_files().items():
                members.writestr(name, file)
        Location.of(archive).write_bytes(content.getvalue())
    return archive


def ship_package(spark: SparkSession) -> None:
    """Send the package to the executors, unless spark-submit has or they share this Python."""
    context = spark.sparkContext
    sent = "nextcart-" in (context.getConf().get("spark.submit.pyFiles") or "")
    if not sent and not context._jsc.sc().isLocal():
        context.addPyFile(str(package_zip()))
