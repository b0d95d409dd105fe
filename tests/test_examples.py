"""The manual's commands and programs, run as they are written, on the simulated shop."""

import json
import re
import shlex

import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import nextcart as package
from nextcart.logs.simulate import simulate_shop
from tests.conftest import nextcart
from tests.test_docs import CHECKOUT

PAGES = ["docs/scheduling.md", "docs/your-log.md", "README.md", "docs/intent-and-demand.md", "docs/serving.md"]
QUICK = ["--preset=fast", "--set=tracking.enabled=false"]


@pytest.mark.slow
def test_the_examples_run(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, log in {"events": simulate_shop(2500, 200), "sessions": simulate_shop(50, 200, seed=1)}.items():
        pq.write_table(log, f"{name}.parquet")
        pyarrow.csv.write_csv(log, f"{name}.csv")
    (tmp_path / "labels.jsonl").write_text(json.dumps({"session": 1, "labels": {"clicks": 7}}))
    names, commands = {"nextcart": package, "events_df": spark.read.parquet(str(tmp_path / "events.parquet"))}, set()
    for page in PAGES:
        for language, example in re.findall(r"```(sh|python)\n(.*?)```", (CHECKOUT / page).read_text(), re.DOTALL):
            if language == "python":
                exec(example, names)
            for line in re.findall(r"(?m)^nextcart ((?!serve).*)", example):
                command, *words = shlex.split(line, comments=True)
                finished = nextcart(command, *words, *QUICK * (command == "train"))
                assert finished.status == 0, (line, finished.err)
                commands.add(command)
    assert len(commands) == 10
    assert names["why"].item == names["result"].carts[0]
