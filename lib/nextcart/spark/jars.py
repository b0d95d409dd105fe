"""The jars of SynapseML, GraphFrames and S3, fetched once by the Ivy that comes with Spark."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from filelock import FileLock

from nextcart.errors import NextcartError
from nextcart.home import cache_folder, packaged_toml
from nextcart.spark.installation import Installation
from nextcart.spark.java import checked_java


def find_jars(spark: Installation, s3: bool) -> list[Path]:
    """The jars in NEXTCART_JARS, which needs no network, or else in the cache, fetched if need be."""
    if not (folder := os.environ.get("NEXTCART_JARS")):
        return fetch_jars(spark, cache_folder("jars"), s3)
    jars = jar_files(spark, Path(folder).absolute(), s3)
    if missing := [jar.name for jar in jars.values() if not jar.exists()]:
        command = f"nextcart jars {folder}{' --s3' if s3 else ''}"
        raise NextcartError(f"NEXTCART_JARS lacks {', '.join(missing)}.\nOn a machine with a network, run: {command}")
    return list(jars.values())


def fetch_jars(spark: Installation, folder: Path, s3: bool) -> list[Path]:
    """Add to the folder the jars that it lacks."""
    jars = jar_files(spark, folder, s3)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(cache_folder("jars") / ".lock"):
        if missing := {coordinate: jar for coordinate, jar in jars.items() if not jar.exists()}:
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                _download(spark, list(missing), Path(scratch))
                for jar in missing.values():
                    shutil.move(Path(scratch) / jar.name, jar)
    return list(jars.values())


def jar_files(spark: Installation, folder: Path, s3: bool) -> dict[str, Path]:
    coordinates = packaged_toml("jars")[f"spark{spark.major}"] + (_s3_coordinates(spark) if s3 else [])
    return {coordinate: folder / "{1}-{2}.jar".format(*coordinate.split(":")) for coordinate in coordinates}


def _s3_coordinates(spark: Installation) -> list[str]:
    hadoop = spark.version_of("hadoop-client-api")
    if not hadoop or spark.version_of("hadoop-aws"):
        return []  # This Spark uses its cluster's Hadoop, or has its own connector.
    return packaged_toml("jars")["s3"].get(hadoop, [])


def _download(spark: Installation, coordinates: list[str], folder: Path) -> None:
    wanted = (
        '<dependency org="{}" name="{}" rev="{}" conf="default->master"/>'.format(*coordinate.split(":"))
        for coordinate in coordinates
    )
    module = '<ivy-module version="2.0"><info organisation="nextcart" module="jars"/><dependencies>{}'
    (folder / "ivy.xml").write_text(module.format("".join(wanted)) + "</dependencies></ivy-module>")
    command = [
        checked_java(spark.major),
        "-cp",
        f"{spark.home}/jars/*",
        "org.apache.ivy.Main",
        "-ivy",
        "ivy.xml",
        "-cache",
        "ivy",
    ]
    command += ["-retrieve", "[artifact]-[revision].[ext]"]
    if mirror := os.environ.get("NEXTCART_IVY_SETTINGS"):
        command += ["-settings", str(Path(mirror).absolute())]
    ivy = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if ivy.returncode:
        log = cache_folder("logs") / "jars.log"
        log.write_text(ivy.stdout)
        raise NextcartError(
            f"Could not fetch Spark's jars from Maven; {log} says why.\n"
            "With no network, run `nextcart jars DIR` on another machine and set NEXTCART_JARS=DIR. "
            "For a mirror, name its Ivy settings file in NEXTCART_IVY_SETTINGS."
        )
