"""What `spark-submit.sh` runs: Spark's own spark-submit, with the jars and settings that a job needs."""

import argparse
import os
import sys
from pathlib import Path

from nextcart.errors import InputError, NextcartError
from nextcart.spark.installation import Installation
from nextcart.spark.jvm import Work
from nextcart.spark.launch import launch_settings, prepare_environment
from nextcart.spark.shipping import package_zip

# Every other option of spark-submit takes a value.
FLAGS = {"--verbose", "-v", "--supervise", "--load-spark-defaults"}
WORK: dict[str, Work] = {"check": "scoring", "recommend": "scoring", "intent": "scoring", "refresh": "training"}


def submit_command(jobs: Path, arguments: list[str]) -> list[str]:
    """Turn `[spark options] JOB [job options]` into a spark-submit command."""
    options, job, job_options = _split(jobs, arguments)
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for option in ("--master", "--jars", "--py-files", "--properties-file"):
        parser.add_argument(option)
    parser.add_argument("--conf", "-c", action="append", default=[])
    given, others = parser.parse_known_args(options)

    spark = Installation.find()
    site = Path(given.properties_file or f"{os.environ.get('SPARK_CONF_DIR', spark.home / 'conf')}/spark-defaults.conf")
    theirs = _properties(site) | dict(setting.partition("=")[::2] for setting in given.conf)
    master = given.master or theirs.get("spark.master") or os.environ.get("MASTER") or "local[*]"
    local = master.partition("[")[0] == "local"
    if local or "spark.pyspark.python" not in theirs:
        prepare_environment(local)
    ours = launch_settings(job_options, local, WORK.get(job.stem, "boosting"))
    # A cluster's defaults win over ours, except for dynamic allocation, which most clusters turn on.
    defaults = [f"{key}={value}" for key, value in ours.items() if key not in theirs or "dynamicAllocation" in key]

    jars = [ours["spark.jars"], given.jars or theirs.get("spark.jars")]
    modules = [package_zip().as_uri(), given.py_files or theirs.get("spark.submit.pyFiles")]
    command = [str(spark.home / "bin" / "spark-submit"), "--master", master]
    command += ["--jars", ",".join(filter(None, jars)), "--py-files", ",".join(filter(None, modules))]
    command += ["--properties-file", given.properties_file] if given.properties_file else []
    command += [word for setting in defaults + given.conf for word in ("--conf", setting)]
    return [*command, *others, job.as_uri(), *job_options]


def _split(jobs: Path, arguments: list[str]) -> tuple[list[str], Path, list[str]]:
    at = 0
    while at < len(arguments) and arguments[at].startswith("-"):
        at += 1 if arguments[at] in FLAGS or "=" in arguments[at] else 2
    known = {file.stem: file for file in sorted(jobs.glob("*.py"))}
    if at >= len(arguments) or Path(arguments[at]).stem not in known:
        raise InputError(f"Usage: spark-submit.sh [spark options] JOB [job options]\nJOB is one of: {', '.join(known)}")
    return arguments[:at], known[Path(arguments[at]).stem], arguments[at + 1 :]


def _properties(file: Path) -> dict[str, str]:
    lines = file.read_text(encoding="utf-8").splitlines() if file.exists() else []
    pairs = (line.replace("=", " ", 1).split(None, 1) for line in lines)
    return {pair[0]: pair[1].strip() for pair in pairs if len(pair) == 2}


if __name__ == "__main__":
    try:
        words = submit_command(Path(sys.argv[1]), sys.argv[2:])
    except NextcartError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_status)
    os.execv(words[0], words)
