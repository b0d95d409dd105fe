"""A real run of the default preset, killed once in each stage."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

from nextcart import Recommender
from nextcart.logs.simulate import simulate_shop
from tests.cluster.hosts import wait_for
from tests.conftest import SMALL_RANKERS

pytestmark = pytest.mark.slow


def test_it_reuses_finished_stages_and_ends_with_the_same_model(trained, shop, tmp_path):
    run, stages = tmp_path / "run", json.loads((trained / "metrics.json").read_text())["stages"]
    command = [sys.executable, "-m", "nextcart", "train", shop, "--out", run, *SMALL_RANKERS]
    signs, finished, killed_in = {"ingest": run / "work/ids", "publish": run / "models"}, {}, []

    def records():
        return {file.stem: file.read_text() for file in run.glob("work/records/*.json")}

    for before, stage in zip([None, *stages], stages, strict=False):
        if stage in finished:
            continue
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
            if stage in signs:
                wait_for(signs[stage].exists, stage)
            else:
                next(line for line in process.stderr if line.startswith(f"{before} "))
                time.sleep(stages[stage]["seconds"] / 2)
            os.killpg(process.pid, signal.SIGKILL)
        assert finished.items() <= records().items()
        finished = records()
        killed_in += [stage] * (stage not in finished)
    assert set(killed_in) >= {name for name, stage in stages.items() if stage["seconds"] > 1}

    subprocess.run(command, check=True)
    assert finished.items() <= records().items()
    sessions = simulate_shop(100, 600, seed=4).to_pandas().groupby("session")
    calm, killed = Recommender.load(trained), Recommender.load(run)
    for _, events in sessions:
        assert killed.recommend(events.to_dict("records")) == calm.recommend(events.to_dict("records"))
