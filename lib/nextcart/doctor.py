"""Whether this machine can run nextcart, and how to mend what it lacks."""

import os
import shutil
import sys
import zipfile
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import psutil

from nextcart.errors import NextcartError
from nextcart.home import cache_folder
from nextcart.spark.installation import Installation
from nextcart.spark.jars import jar_files
from nextcart.spark.java import checked_java

PYTHONS = ((3, 11), (3, 12), (3, 13))
LEAST_MEMORY_GIB = 4
LEAST_DISK_GIB = 2
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def examine() -> bool:
    """Print a line for each check, and say whether all passed."""
    healthy = True
    for name, check in CHECKS.items():
        try:
            print(f"ok      {name:<8} {check()}")
        except (NextcartError, OSError) as problem:
            healthy = False
            print(f"FAILED  {name:<8} " + str(problem).replace("\n", "\n" + " " * 17))
    return healthy


def _python() -> str:
    if sys.version_info[:2] not in PYTHONS:
        raise NextcartError(f"This is Python {sys.version.split()[0]}. Install nextcart under Python 3.11 to 3.13.")
    return sys.version.split()[0]


def _spark() -> str:
    spark = Installation.find()
    return f"Spark {spark.major} ({spark.version_of('spark-core')}) in {spark.home}"


def _jars() -> str:
    chosen = os.environ.get("NEXTCART_JARS")
    folder = Path(chosen) if chosen else cache_folder("jars")
    jars, cure = jar_files(Installation.find(), folder, s3=False).values(), f"nextcart jars {chosen or ''}".strip()
    if damaged := [str(jar) for jar in jars if jar.exists() and not zipfile.is_zipfile(jar)]:
        raise NextcartError(f"{', '.join(damaged)} is damaged.\nDelete it, and run: {cure}")
    if missing := [jar.name for jar in jars if not jar.exists()]:
        raise NextcartError(f"{folder} lacks {', '.join(missing)}.\nWith a network, run: {cure}")
    return f"{len(jars)} in {folder}"


def _openmp() -> str:
    try:
        return f"LightGBM {import_module('lightgbm').__version__} loads"
    except OSError as error:
        cure = "brew install libomp" if sys.platform == "darwin" else "sudo apt-get install libgomp1"
        raise NextcartError(f"LightGBM cannot load: {error}\nInstall OpenMP with: {cure}") from error


def _memory() -> str:
    gib = psutil.virtual_memory().total / 2**30
    with suppress(OSError, ValueError):
        gib = min(gib, int(CONTAINER_LIMIT.read_text()) / 2**30)
    if gib < LEAST_MEMORY_GIB:
        raise NextcartError(
            f"There are {gib:.1f} GiB, and local mode needs {LEAST_MEMORY_GIB}.\n"
            "Give the machine or container more, or send the job to a cluster with spark-submit.sh."
        )
    return f"{gib:.0f} GiB"


def _cache() -> str:
    folder = cache_folder("tables").parent
    gib = shutil.disk_usage(folder).free / 2**30
    if gib < LEAST_DISK_GIB or not os.access(folder, os.W_OK):
        raise NextcartError(f"{folder} is full or read-only.\nSet NEXTCART_CACHE to a folder with room for the index.")
    return f"{gib:.0f} GiB free in {folder}"


CHECKS: dict[str, Callable[[], str]] = {
    "Python": _python,
    "Spark": _spark,
    "Java": lambda: checked_java(Installation.find().major),
    "Jars": _jars,
    "OpenMP": _openmp,
    "Memory": _memory,
    "Cache": _cache,
}
