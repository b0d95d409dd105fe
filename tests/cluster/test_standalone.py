import json
import re
import subprocess

import pytest

from nextcart.pipeline.stages import stages_for
from nextcart.settings.layers import load_settings
from nextcart.storage import Location
from tests.cluster.conftest import FEW_TREES, assert_lists_are_the_models
from tests.conftest import nextcart

STAGES = [stage.name for stage in stages_for(load_settings()) if stage.name != "report"]  # `publish` runs that.


@pytest.fixture(scope="module")
def offline(tmp_path_factory):
    """A driver that has only the jars that were fetched beforehand."""
    folder = tmp_path_factory.mktemp("offline")
    assert nextcart("jars", folder / "jars").status == 0
    return {"NEXTCART_JARS": str(folder / "jars"), "NEXTCART_CACHE": str(folder / "cache")}


@pytest.fixture(
    scope="module",
    params=[pytest.param("whole", marks=pytest.mark.cluster), pytest.param("by-stage", marks=pytest.mark.slow)],
)
def run(request, cluster, shop, offline):
    for job in ["ingest", "train"] if request.param == "whole" else STAGES:
        printed = cluster.run(job, shop, "--out", request.param, *FEW_TREES, environment=offline)
        reused = {"train": ["ingest"], "demand_model": ["intent_model"], "publish": ["intent_model", "demand_model"]}
        assert re.findall(r"(?m)^(\w+) +reused", printed) == reused.get(job, [])
    return cluster.folder / "a driver" / request.param


@pytest.mark.cluster
def test_the_executors_have_no_nextcart_of_their_own(cluster):
    attempt = subprocess.run([cluster.bare_python, "-c", "import numba, nextcart"], capture_output=True, env={})
    assert b"No module named 'nextcart'" in attempt.stderr


def test_both_rankers_train_on_two_workers_and_learn(run):
    metrics = json.loads((run / "metrics.json").read_text())
    rankers = metrics["stages"]["rankers"]["rankers"]
    trainers = {ranker["trainer"]: ranker["workers"] for ranker in rankers.values()}
    assert trainers == {"NumPy": 1, "SynapseML": 2, "SparkXGBRanker": 2}
    for name in rankers:
        assert metrics["recall"][name]["clicks_mrr"] > metrics["recall"]["first_stage"]["clicks_mrr"]


def test_the_index_is_that_of_local_mode(run, indexed):
    for table in ("items", "neighbours"):
        here, there = (
            Location.of(folder / "work" / "history-index" / table).read_parquet() for folder in (indexed, run)
        )
        assert here.sort_by("item") == there.sort_by("item")


def test_recommend_gives_the_models_lists(cluster, run, shop, offline):
    cluster.run("recommend", run.name, shop, "--out", "lists.parquet", environment=offline)
    assert_lists_are_the_models(run.parent / "lists.parquet", run, shop)
    assert not (Location.of(offline["NEXTCART_CACHE"]) / "jars").exists()


@pytest.mark.cluster
def test_dynamic_allocation_is_refused_at_once(cluster, shop):
    options = ("--conf", "spark.dynamicAllocation.enabled=true")
    status, printed = cluster.submit("train", shop, "--out", "refused", options=options).finish(60)
    assert (status, "would wait forever under dynamic allocation" in printed) == (2, True)
