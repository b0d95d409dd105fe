import itertools
import os
import shlex
from functools import partial
from pathlib import Path

import pytest

from nextcart.errors import InputError, NextcartError
from nextcart.pipeline.stages import stages_for
from nextcart.settings.layers import load_settings
from nextcart.spark.cluster import Cluster
from nextcart.spark.installation import Installation
from nextcart.spark.jars import find_jars
from nextcart.spark.java import checked_java
from nextcart.spark.jvm import jvm_options
from nextcart.spark.submit import submit_command

JOBS = Path(__file__).parents[2] / "jobs"


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    monkeypatch.setattr("os.environ", dict(os.environ))


@pytest.mark.parametrize(
    ("version", "found"), [(None, "there is none in"), ("21.0.2", "is Java 21"), ("1.8.0", "is Java 8")]
)
def test_a_missing_or_wrong_java_gets_the_install_command(tmp_path, version, found):
    os.environ["JAVA_HOME"] = str(tmp_path)
    if version:
        (tmp_path / "bin").mkdir()
        (tmp_path / "bin" / "java").write_text(f"#!/bin/sh\necho 'openjdk version \"{version}\"' >&2\n")
        (tmp_path / "bin" / "java").chmod(0o755)
    with pytest.raises(NextcartError, match=f"needs Java 17 or 11, and .*{found}.*\nInstall it with: .*17"):
        checked_java()


def test_a_folder_that_lacks_jars_says_how_to_fill_it(tmp_path):
    os.environ["NEXTCART_JARS"] = str(tmp_path)
    with pytest.raises(NextcartError, match=f"nextcart jars {tmp_path} --s3"):
        find_jars(Installation.find(), s3=True)


def test_every_stage_has_a_job():
    for stage in stages_for(load_settings("full")):
        assert f'"--stage", "{stage.name}"' in (JOBS / f"{stage.name}.py").read_text()


def test_the_users_options_are_kept_and_win(tmp_path):
    (tmp_path / "site.conf").write_text(
        "spark.master yarn\nspark.dynamicAllocation.enabled=true\nspark.serializer mine\n"
    )
    options = ["--name", "train", "-v", "--jars=own.jar", "--properties-file", str(tmp_path / "site.conf"), "-c", "a=b"]
    command = submit_command(JOBS, [*options, "covisit", "my log", "--out", "run"])
    assert command[-4:] == [(JOBS / "covisit.py").as_uri(), "my log", "--out", "run"]
    after = dict(itertools.pairwise(command))
    assert (after["--master"], after["--name"], after["--conf"]) == ("yarn", "train", "a=b")
    assert after["--jars"].endswith(".jar,own.jar")
    assert "spark.dynamicAllocation.enabled=false" in command
    assert not [word for word in command if word.startswith(("spark.serializer", "spark.driver.host"))]


def test_an_unknown_job_gets_the_list_of_jobs():
    with pytest.raises(InputError, match=r"JOB is one of: .*covisit"):
        submit_command(JOBS, ["--master", "yarn", "covist"])


@pytest.mark.parametrize(("size", "partitions"), [(0, 1), (25, 3), (500, 8), (801, 16), (8000, 80)])
def test_partitions_follow_the_input_and_the_cluster(size, partitions):
    assert (
        Cluster(executors=2, slots=8, cores_per_executor=4, task_bytes=0).partitions(size, least=10, most=100)
        == partitions
    )


def test_a_small_log_gets_the_quick_compiler_and_training_leaves_a_class_archive(tmp_path):
    os.environ["NEXTCART_CACHE"] = str(tmp_path / "a cache")
    options = partial(jvm_options, checked_java(), Installation.find().home)
    assert "TieredStopAtLevel" in options(__file__, "scoring")
    assert "TieredStopAtLevel" not in options("s3a://shop/log", "scoring")
    assert "Archive" not in options("", "scoring")
    archive = shlex.split(options("", "training"))[-1].removeprefix("-XX:ArchiveClassesAtExit=")
    Path(archive).touch()
    assert f"-XX:SharedArchiveFile={archive}" in shlex.split(options("", "training"))
