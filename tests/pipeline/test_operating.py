"""A shop's real routine, on a log of users with the faults that logs have: train, refresh, roll back."""

import csv
import json
import shutil
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from nextcart import InputError, Recommender
from nextcart.logs.simulate import START, simulate_shop
from nextcart.names import DAY
from tests.conftest import nextcart

NAMES = {0: "<script>alert(1)</script>", 1: "=SUM(A1)", 2: "007", 3: "7"}
HOT, BOTS_ITEM, NEW_ITEM = "in a third of all sessions", "the bot's favourite", "new yesterday"
SPLIT = START + 24 * DAY


def rows_of(users, items, times, action="view"):
    return pd.DataFrame({"visitor": users, "item": items, "ts": times, "action": action})


@pytest.fixture(scope="module")
def events():
    log = simulate_shop(4500, 300).to_pandas()
    users = log["session"].map("person-{:05}".format)
    rows = rows_of(users, [NAMES.get(item, f"item {item}") for item in log["aid"]], log["ts"], log["type"])
    firsts = rows.groupby("visitor").head(1)
    hot, new = firsts[::3], firsts[firsts["ts"] > START + 27 * DAY][:40]
    extras = [
        hot.assign(item=HOT, ts=hot["ts"] - 1),
        *(new.assign(item=item, ts=new["ts"] - back) for item, back in [("item 200", 3), (NEW_ITEM, 2)]),
        rows_of("person-bot", ["item 50", BOTS_ITEM] * 5000, START + DAY + 1000 * np.arange(10_000)),
        rows[:4],
        rows_of("person-stray", "item 9", [START - 300 * DAY]),
        rows_of("person-00001", "item 9", [START, START + 1], "wish"),
        rows_of("person-00001", [None], START),
    ]
    return pd.concat([rows, *extras], ignore_index=True)


def saved(events, folder):
    events.to_csv(folder / "log.csv", index=False)
    return folder / "log.csv"


@pytest.fixture(scope="module")
def first(spark, events, tmp_path_factory):
    folder = tmp_path_factory.mktemp("operating")
    with mock.patch.dict("os.environ", AWS_SECRET_ACCESS_KEY="hunter2"):
        finished = nextcart("train", saved(events, folder), "--out", folder / "run", "--preset=fast", "--until", SPLIT)
    assert finished.status == 0, finished.err
    return folder / "run"


@pytest.fixture
def run(first, tmp_path):
    return shutil.copytree(first, tmp_path / "run", ignore=shutil.ignore_patterns("mlflow*"))


def clicks_after(run, item):
    return Recommender.load(run).recommend([{"aid": item, "ts": START + 29 * DAY}]).clicks


def test_every_row_is_used_or_kept_with_its_reason(first, events):
    aside, ingest = (
        pd.read_parquet(first / "work/set-aside"),
        json.loads((first / "metrics.json").read_text())["stages"]["ingest"],
    )
    reasons = {"a bot's session": 10_000, "an exact twin": 4, "an unknown action": 2, "no item": 1, "a stray time": 1}
    assert aside["reason"].value_counts().to_dict() == reasons
    assert ingest["events"] + len(aside) == ingest["log"]["rows_read"] == (events["ts"] < SPLIT).sum()
    assert {each["kind"] for each in ingest["findings"]} == {
        "bots",
        "duplicates",
        "unknown_actions",
        "unreadable",
        "stray_times",
    }
    assert aside.query("reason == 'a stray time'")[["item", "time"]].values.tolist() == [
        ["item 9", str(START - 300 * DAY)]
    ]


def test_neither_a_bot_nor_a_hot_item_takes_over_the_lists(first):
    lists = [clicks_after(first, f"item {item}") for item in range(40, 90)]
    assert not any(BOTS_ITEM in listed for listed in lists)
    assert sum(listed[0] == HOT for listed in lists) < 3


def test_nothing_that_is_published_holds_a_person_or_a_secret(first):
    files = [file for file in first.rglob("*") if file.is_file() and file.relative_to(first).parts[0] != "work"]
    assert {"report.html", "metrics.json", "mlflow.db", "model.json"} <= {file.name for file in files}
    for file in files:
        content = str(pq.read_table(file).to_pydict()).encode() if file.suffix == ".parquet" else file.read_bytes()
        assert (b"person-" in content, b"hunter2" in content) == (False, False), file


def test_an_items_name_stays_text(first, tmp_path):
    assert NAMES[0] not in (first / "report.html").read_text()
    assert nextcart("demand", first, "--out", tmp_path / "demand.csv").status == 0
    assert {"'=SUM(A1)", NAMES[0], "007", "7"} <= {
        row["item"] for row in csv.DictReader((tmp_path / "demand.csv").open())
    }


def test_refresh_learns_new_items_forgets_a_person_and_can_be_undone(run, events, tmp_path):
    old, log = Recommender.load(run).version, saved(events[events["visitor"] != "person-00001"], tmp_path)
    finished = nextcart("refresh", run, log, "--set=tracking.enabled=false")
    assert finished.status == 0, finished.err
    metrics, new = json.loads((run / "metrics.json").read_text()), Recommender.load(run).version
    assert (metrics["model"], metrics["check"]["against"].keys()) == (new, {"popular_list", "model_in_use"})
    assert len({(run / "models" / version / "rankers/perceptron.json").read_text() for version in (old, new)}) == 1
    assert NEW_ITEM in clicks_after(run, "item 200")[:5]
    assert not [file for file in run.rglob("*.parquet") if "person-00001" in str(pq.read_table(file).to_pydict())]

    assert nextcart("rollback", run).out == f"{old} is in use, in place of {new}.\n"
    assert NEW_ITEM not in clicks_after(run, "item 200")
    again = nextcart("refresh", run, log, "--set=tracking.enabled=false")
    assert (again.err.count("reused"), Recommender.load(run).version) == (5, old)
    assert "cannot change covisit" in nextcart("refresh", run, log, "--set=covisit.views.all.top=9").err


@pytest.mark.parametrize("command", ["refresh", pytest.param("train", marks=pytest.mark.slow)])
def test_a_model_from_a_scrambled_log_is_not_published(run, events, tmp_path, command):
    old, early = Recommender.load(run).version, events["ts"] < START + 25 * DAY
    events = events.copy()
    events.loc[early, "item"] = np.random.default_rng(0).permutation(events.loc[early, "item"])
    log = saved(events, tmp_path)
    words = ["refresh", run, log] if command == "refresh" else ["train", log, "--out", run, "--preset=fast"]
    finished = nextcart(*words, "--set=tracking.enabled=false")
    assert (finished.status, "Not published" in finished.err) == (3, True), finished.err
    assert [folder.name for folder in (run / "models").iterdir()] == [old] == [Recommender.load(run).version]


def test_a_shard_that_is_cut_short_is_named_even_when_its_table_is_cached(run):
    Recommender.load(run)
    shard = next(run.glob("models/*/index/neighbours/*.parquet"))
    shard.write_bytes(shard.read_bytes()[:-9])
    with pytest.raises(InputError, match=f"{shard.name} is damaged"):
        Recommender.load(run)
