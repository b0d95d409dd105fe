import json
import subprocess

import pytest

from nextcart.pipeline.stages import stages_for
from nextcart.settings.layers import load_settings
from nextcart.storage import Location
from tests.cluster.conftest import FEW_TREES, assert_lists_are_the_models
from tests.conftest import nextcart

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def offline(tmp_path_factory):
    """A driver that has only the jars that were fetched beforehand."""
    folder = tmp_path_factory.mktemp("offline")
    assert nextcart("jars", folder / "jars").status == 0
    return {"NEXTCART_JARS": str(folder / "jars"), "NEXTCART_CACHE": str(folder / "cache")}


@pytest.fixture(scope="module")
def run(cluster, shop, offline):
    for stage in stages_for(load_settings()):
        printed = cluster.run(stage.name, shop, "--out", "run", *FEW_TREES, environment=offline)
        assert f"\n{stage.name} " in printed
    return cluster.folder / "a driver" / "run"


def test_the_executors_have_no_nextcart_of_their_own(cluster):
    attempt = subprocess.run([cluster.bare_python, "-c", "import numba, nextcart"], capture_output=True, env={})
    assert b"No module named 'nextcart'" in attempt.stderr


def test_both_rankers_train_on_two_workers_and_learn(run):
    metrics = json.loads((run / "metrics.json").read_text())
    boosters = metrics["stages"]["rankers"]["boosters"]
    trainers = {booster["trainer"]: booster["workers"] for booster in boosters.values()}
    assert trainers == {"SynapseML": 2, "SparkXGBRanker": 2}
    for name in boosters:
        assert metrics["recall"][name]["clicks_mrr"] > metrics["recall"]["first_stage"]["clicks_mrr"]


def test_the_index_is_that_of_local_mode(run, trained):
    for table in ("items", "neighbours"):
        here, there = (Location.of(folder / "work" / "full-index" / table).read_parquet() for folder in (trained, run))
        assert here.sort_by("item") == there.sort_by("item")


def test_train_reuses_the_stages_and_recommend_gives_the_models_lists(cluster, run, shop, offline):
    printed = cluster.run("train", shop, "--out", "run", *FEW_TREES, environment=offline)
    assert printed.count("reused") == len(stages_for(load_settings()))
    cluster.run("recommend", "run", shop, "--out", "lists.parquet", environment=offline)
    assert_lists_are_the_models(run.parent / "lists.parquet", run, shop)
    assert not (Location.of(offline["NEXTCART_CACHE"]) / "jars").exists()


def test_dynamic_allocation_is_refused_at_once(cluster, shop):
    options = ("--conf", "spark.dynamicAllocation.enabled=true")
    status, printed = cluster.submit("train", shop, "--out", "refused", options=options).finish(60)
    assert (status, "would wait forever under dynamic allocation" in printed) == (2, True)
