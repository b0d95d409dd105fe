import json
import shutil
import subprocess
import sys

import pytest

from tests.cluster.conftest import FEW_TREES, assert_lists_are_the_models
from tests.cluster.hosts import LOOPBACK, ObjectStore, free_port

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("weed"), reason="SeaweedFS is not installed")]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with ObjectStore(tmp_path_factory.mktemp("store")) as running:
        yield running


def test_a_run_whose_files_are_all_on_s3(cluster, store, shop, tmp_path, monkeypatch):
    log, run = store.upload(shop, "logs/my events.parquet"), f"{store.url}/run"
    printed = cluster.run("train", f"{store.url}/logs", "--out", run, *FEW_TREES, environment=store.environment)
    printed += cluster.run("refresh", run, log, environment=store.environment)
    printed += cluster.run("recommend", run, log, "--out", f"{store.url}/lists.parquet", environment=store.environment)
    assert store.environment["AWS_SECRET_ACCESS_KEY"] not in printed
    assert "MLflow did not take it" not in printed
    metrics = json.loads(store.download("run/metrics.json", tmp_path / "metrics.json").read_text())
    assert metrics["recall"]["blend"]["total"] > 2 * metrics["recall"]["popular"]["total"]

    for name, value in (store.environment | {"NEXTCART_CACHE": str(tmp_path / "cache")}).items():
        monkeypatch.setenv(name, value)
    assert_lists_are_the_models(store.download("lists.parquet", tmp_path / "lists.parquet"), run, shop)


@pytest.mark.parametrize("fault", ["down", "keys"])
def test_a_store_that_fails_gets_a_message_within_a_minute(cluster, store, fault):
    change, message = {
        "down": ({"AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{free_port()}"}, "The store s3a://shop failed"),
        "keys": ({"AWS_SECRET_ACCESS_KEY": "wrong"}, "The store s3a://shop refused the keys"),
    }[fault]
    environment = store.environment | change
    job = cluster.submit("train", f"{store.url}/logs", "--out", f"{store.url}/run", environment=environment)
    status, printed = job.finish(seconds=60)
    assert (status, message in printed, "Traceback" in printed) == (1, True, False), printed[-3000:]

    load = [sys.executable, "-c", f"import nextcart; nextcart.Recommender.load('{store.url}/run')"]
    assert (
        message
        in subprocess.run(
            load, env=cluster.environment | environment, capture_output=True, text=True, timeout=60
        ).stderr
    )
