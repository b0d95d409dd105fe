import contextlib
import io
import sys
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pyarrow.parquet as pq
import pytest

from nextcart.cli import main
from nextcart.logs.simulate import simulate_shop
from nextcart.spark.session import job_settings, start_local

SHARED = Path(__file__).parents[2] / "shared"
SMALL_RANKERS = [f"--set=rankers.{ranker}.trees=40" for ranker in ("lightgbm", "xgboost")]


class Finished(NamedTuple):
    status: int
    out: str
    err: str


def nextcart(*words):
    """Run the command line in this process, on the tests' Spark if it has started."""
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["nextcart", *map(str, words)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        pytest.raises(SystemExit) as ending,
    ):
        main()
    return Finished(ending.value.code, out.getvalue(), err.getvalue())


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    session = start_local((), tmp_path_factory.mktemp("spark") / "spark.log")
    with job_settings(session):
        yield session
    session.stop()


@pytest.fixture(scope="session")
def shared():
    if not SHARED.exists():
        pytest.skip("the folder of real logs is not beside the checkout")
    return SHARED


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """A simulated log, in a folder with a space in its name."""
    log = tmp_path_factory.mktemp("a shop") / "events.parquet"
    pq.write_table(simulate_shop(sessions=4000, items=600), log)
    return log


@pytest.fixture(scope="session")
def trained(spark, shop):
    """A run of the default preset."""
    run = shop.parent / "the run"
    finished = nextcart("train", shop, "--out", run, *SMALL_RANKERS)
    assert finished.status == 0, finished.err
    return run


@pytest.fixture(scope="session")
def indexed(spark, shop):
    """A run that has got as far as co-visitation."""
    run = shop.parent / "indexed"
    for stage in ("ingest", "split", "items", "covisit"):
        assert nextcart("train", shop, "--out", run, "--stage", stage).status == 0
    return run
