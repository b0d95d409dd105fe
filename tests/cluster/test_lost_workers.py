import shutil
import time

import pyarrow.parquet as pq
import pytest

from nextcart.logs.simulate import simulate_shop
from nextcart.storage import Location
from tests.cluster.hosts import wait_for

pytestmark = pytest.mark.slow
SETTINGS = ["--preset=fast", "--set=tracking.enabled=false", "--set=split.cuts=10000"]


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    file = tmp_path_factory.mktemp("log") / "events.parquet"
    pq.write_table(simulate_shop(sessions=30_000, items=3000), file)
    return file


@pytest.fixture(scope="module")
def calm(cluster, log):
    """A run that lost nothing, and its lists."""
    run = log.parent / "calm"
    cluster.run("train", log, "--out", run, *SETTINGS)
    cluster.run("recommend", run, log, "--out", run / "lists.parquet")
    return run


def with_a_worker_killed(cluster, job, busy_in):
    """Kill a worker once both have tasks of a stage that `busy_in` picks."""
    running = cluster.submit(*job)
    try:
        wait_for(lambda: any(s["numActiveTasks"] == 2 and busy_in(s) for s in cluster.running_stages()), "the stage")
        cluster.kill_worker()
        status, printed = running.finish(seconds=150)
    finally:
        running.process.kill()
        cluster.start_workers()
    assert status == 0, printed[-6000:]
    assert "Lost executor" in printed
    return printed


def writing(stage):
    """The stage that writes a job's result, from what the lost worker helped to shuffle."""
    return stage["name"].startswith("parquet at") and stage["shuffleReadBytes"] > 0


def test_during_covisitation(cluster, log, calm, tmp_path):
    run = shutil.copytree(calm, tmp_path / "run")
    (run / "work" / "records" / "covisit.json").unlink()
    with_a_worker_killed(cluster, ["covisit", log, "--out", run, *SETTINGS], writing)
    before, after = (Location.of(folder / "work/history-index/neighbours").read_parquet() for folder in (calm, run))
    assert before.sort_by("item") == after.sort_by("item")


def test_during_scoring(cluster, log, calm, tmp_path):
    with_a_worker_killed(cluster, ["recommend", calm, log, "--out", tmp_path / "lists.parquet"], writing)
    before, after = (
        pq.read_table(folder / "lists.parquet").sort_by([("session", "ascending"), ("type", "ascending")])
        for folder in (calm, tmp_path)
    )
    assert before == after


@pytest.mark.parametrize("ranker", ["lightgbm", "xgboost"])
def test_during_ranker_training(cluster, log, calm, tmp_path, ranker):
    run = shutil.copytree(calm, tmp_path / "run")
    settings = {"enabled": "true", "trees": 400, "patience": 400}
    alone = [
        "--set=rankers.perceptron.enabled=false",
        *(f"--set=rankers.{ranker}.{k}={v}" for k, v in settings.items()),
    ]
    first_seen = {}

    def training(stage):
        """Any other stage that reads the workers' shares of the table is over in a moment."""
        now = time.monotonic()
        return stage["shuffleReadBytes"] > 0 and now - first_seen.setdefault(stage["stageId"], now) > 8

    printed = with_a_worker_killed(cluster, ["rankers", log, "--out", run, *SETTINGS, *alone], training)
    assert f"An executor was lost while {ranker} trained" in printed
    assert " on 1 worker, " in printed
