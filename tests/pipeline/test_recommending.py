import json
import subprocess
import sys

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from nextcart import Recommender
from nextcart.logs.simulate import AISLE, START, simulate_shop
from tests.conftest import nextcart

UNKNOWN = {"session": 9999, "aid": 10**9, "ts": START, "type": "clicks"}


@pytest.fixture(scope="module")
def folder(spark, trained, tmp_path_factory):
    """New sessions, with many equal times, and their lists in both formats."""
    folder, log = tmp_path_factory.mktemp("lists"), simulate_shop(600, 620, seed=5)
    log = log.set_column(2, "ts", pc.multiply(pc.divide(log["ts"], 60_000), 60_000))
    pq.write_table(pa.concat_tables([log, pa.Table.from_pylist([UNKNOWN])]), folder / "sessions.parquet")
    for name in ("lists.parquet", "lists.csv"):
        finished = nextcart("recommend", trained, folder / "sessions.parquet", "--out", folder / name)
        assert finished.status == 0, finished.err
    assert sorted(file.name for file in folder.iterdir()) == ["lists.csv", "lists.parquet", "sessions.parquet"]
    return folder


def test_the_recommender_gives_the_batch_jobs_lists(trained, folder):
    model, lists = Recommender.load(trained), pq.read_table(folder / "lists.parquet").to_pylist()
    sessions = pq.read_table(folder / "sessions.parquet").to_pandas().groupby("session")
    assert len(lists) == 3 * len(sessions)
    live = {session: model.recommend(events.to_dict("records")[::-1]) for session, events in sessions}
    for row in lists:
        assert row["items"] == getattr(live[row["session"]], row["type"])
        assert len(set(row["items"])) == 20
        assert (row["scores"], row["model"]) == (sorted(row["scores"], reverse=True), model.version)
    assert live[UNKNOWN["session"]].clicks == model.recommend([]).clicks


def test_both_formats_score_the_same_as_an_independent_scorer(folder, shared):
    labels = [{"session": s, "labels": {"clicks": s % 600, "carts": list(range(s % 30, 600, 15))}} for s in range(650)]
    (folder.parent / "labels.jsonl").write_text("\n".join(map(json.dumps, labels)))
    command = [sys.executable, shared / "tools" / "score.py", folder / "lists.csv", folder.parent / "labels.jsonl"]
    expected = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    for name in ("lists.csv", "lists.parquet"):
        scores = json.loads(nextcart("evaluate", folder / name, folder.parent / "labels.jsonl", "--json").out)
        assert {key: round(scores[key], 4) for key in expected} == expected


def test_only_earlier_lists_are_written_over(trained, folder):
    sessions = folder / "sessions.parquet"
    before = sessions.read_bytes()
    for out, message in [(sessions, "not a file of lists that nextcart wrote"), (folder / "x.txt", "must end in")]:
        finished = nextcart("recommend", trained, sessions, "--out", out)
        assert (finished.status, message in finished.err) == (2, True)
    assert sessions.read_bytes() == before
    assert nextcart("recommend", trained, sessions, "--out", folder / "lists.parquet").status == 0


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_the_recommender_gives_the_intent_jobs_probabilities(trained, folder, tmp_path, suffix):
    out, model = tmp_path / f"intent.{suffix}", Recommender.load(trained)
    assert nextcart("intent", trained, folder / "sessions.parquet", "--out", out).status == 0
    written = (pq.read_table if suffix == "parquet" else pyarrow.csv.read_csv)(out).sort_by("session")
    sessions = pq.read_table(folder / "sessions.parquet").to_pandas().groupby("session")
    live = [model.recommend(events.to_dict("records")).purchase_probability for _, events in sessions]
    assert (written["probability"].to_pylist(), written.column_names) == (live, ["session", "probability", "model"])


def test_demand_continues_the_simulated_shops_steady_orders(trained, shop, tmp_path):
    assert nextcart("demand", trained, "--days", 14, "--out", tmp_path / "demand.parquet").status == 0
    demand = pq.read_table(tmp_path / "demand.parquet").to_pandas().set_index("item")
    orders = pq.read_table(shop).to_pandas().query("type == 'orders'")["aid"].value_counts()
    assert demand["expected_orders"].sum() == pytest.approx(orders.sum() / 2, rel=0.25)
    sold = orders.reindex(demand.index, fill_value=0)
    assert sold.iloc[:100].mean() > 5 * sold.iloc[-100:].mean()
    assert demand.eval("low <= expected_orders <= high").all()
    assert pq.read_table(next(trained.glob("models/*/index/demand")))["open"].to_numpy().sum() > 0
    assert "not a file of demand" in nextcart("demand", trained, "--out", shop).err


def test_similar_writes_what_the_recommender_gives(trained, tmp_path):
    assert nextcart("similar", trained, "--out", tmp_path / "similar.parquet").status == 0
    model, rows = Recommender.load(trained), pq.read_table(tmp_path / "similar.parquet").to_pylist()
    assert [row["similar"] for row in rows] == [model.similar(item) for item in range(600)]
    assert not any(row["item"] in row["similar"] for row in rows)
    assert sum(near // AISLE == row["item"] // AISLE for row in rows for near in row["similar"][:5]) > 0.8 * 5 * 600
