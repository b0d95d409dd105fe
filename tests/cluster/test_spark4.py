import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cluster.conftest import FEW_TREES, assert_lists_are_the_models
from tests.cluster.hosts import CHECKOUT, Standalone

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Python 3.13 with the same package and dependencies, but Spark 4.3."""
    folder, uv = tmp_path_factory.mktemp("spark4"), Path(sys.executable).with_name("uv")
    chosen = os.environ | {"PYENV_VERSION": "3.13"}
    if subprocess.run(
        [uv, "venv", "--python", "3.13", "--no-python-downloads", folder / "venv"], env=chosen, cwd=folder
    ).returncode:
        pytest.skip("Python 3.13 is not installed")
    (folder / "overrides.txt").write_text("pyspark==4.3.*")
    (folder / "pins.txt").write_text(re.sub(r"(?m)^(pyspark|py4j)==.*", "", (CHECKOUT / "constraints.txt").read_text()))
    install = [uv, "pip", "install", "--python", "venv", "--override", "overrides.txt", "--constraint", "pins.txt"]
    subprocess.run([*install, "--editable", CHECKOUT], cwd=folder, check=True)
    return folder / "venv" / "bin" / "python"


def test_the_default_preset_on_a_spark_4_cluster(python, shop, tmp_path):
    run, lists = tmp_path / "run", tmp_path / "lists.parquet"
    with Standalone(tmp_path, python) as cluster:
        printed = cluster.run("train", shop, "--out", run, *FEW_TREES)
        cluster.run("recommend", run, shop, "--out", lists)
    assert re.search(r"LightGBM's Python package, as this Spark 4\.3\S* has no SynapseML jar", printed)
    metrics = json.loads((run / "metrics.json").read_text())
    assert metrics["stages"]["rankers"]["rankers"]["xgboost"]["workers"] == 2
    assert metrics["stages"]["graph"]["communities"] > 1
    assert metrics["recall"]["blend"]["clicks_mrr"] > metrics["recall"]["first_stage"]["clicks_mrr"]
    assert_lists_are_the_models(lists, run, shop)
