"""Options that shorten a local JVM's start, which is most of the time that a small log takes."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from nextcart.home import cache_folder
from nextcart.settings.schema import Settings

QUICK_COMPILER = ["-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=256m"]

Work = Literal["scoring", "training", "boosting"]
SMALL_LOG_BYTES: dict[Work, int] = {"scoring": 50_000_000, "training": 50_000_000, "boosting": 400_000}
"""Up to this, the optimising compiler costs more than it saves. Boosters move their whole table through the JVM."""


def jvm_options(java: str, spark: Path, log: str, work: Work) -> str:
    options = ["-XX:+UseParallelGC", "-Xlog:cds*=off", "-XX:+IgnoreUnrecognizedVMOptions"]  # Java 11 has no archive.
    archive = cache_folder("classes") / f"{_identity([Path(java), spark / 'jars'])}.jsa"
    if archive.exists():
        options.append(f'"-XX:SharedArchiveFile={archive}"')
    elif work != "scoring":  # Training loads nearly every class that any job does.
        options.append(f'"-XX:ArchiveClassesAtExit={archive}"')
    small = os.path.isfile(log) and Path(log).stat().st_size < SMALL_LOG_BYTES[work]  # noqa: PTH113 - it never raises
    return " ".join(options + QUICK_COMPILER * small)


def training_work(settings: Settings) -> Work:
    return "boosting" if settings.rankers.lightgbm.enabled or settings.rankers.xgboost.enabled else "training"


def _identity(files: Iterable[Path]) -> str:
    return hashlib.sha256(repr([(file.resolve(), file.stat().st_mtime) for file in files]).encode()).hexdigest()[:16]
