import csv
import json
import os
import shutil
import sqlite3

import psutil
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from filelock import FileLock

import nextcart as package
from nextcart.logs.simulate import START, simulate_shop
from nextcart.names import DAY
from nextcart.storage import Location
from tests.conftest import nextcart


def test_metrics_hold_every_way_of_listing(trained):
    metrics = json.loads((trained / "metrics.json").read_text())
    recall = metrics["recall"]
    for name in ("first_stage", "perceptron", "lightgbm", "xgboost", "blend"):
        scores = recall[name]
        assert 2 * recall["popular"]["total"] < scores["total"] <= recall["ceiling"]["total"]
        assert scores["total"] == pytest.approx(0.1 * scores["clicks"] + 0.3 * scores["carts"] + 0.6 * scores["orders"])
    mrr = {name: recall[name]["clicks_mrr"] for name in ("perceptron", "lightgbm", "xgboost")}
    assert min(mrr.values()) > 1.5 * recall["first_stage"]["clicks_mrr"]
    assert recall["blend"]["total_low"] < recall["blend"]["total"] < recall["blend"]["total_high"]
    assert recall["popular"]["coverage"] < 0.1 < 0.9 < recall["blend"]["coverage"]
    assert sum(metrics["share_of_hits"].values()) == pytest.approx(1)
    assert metrics["stages"]["graph"]["seconds"] > 0
    assert 0.2 < metrics["stages"]["graph"]["peak_gib"] < 50
    assert metrics["stages"]["rankers"]["rankers"]["lightgbm"]["trainer"] == "SynapseML"
    assert metrics["refit_check"]["recall_on_seen_sessions"] >= recall["blend"]["total_low"]


def test_metrics_hold_intent_demand_and_the_check(trained):
    metrics = json.loads((trained / "metrics.json").read_text())
    intent, popular = metrics["intent"], metrics["check"]["against"]["popular_list"]
    assert 0.6 < intent["roc_auc"] < 0.9  # A simulated shopper orders only from the cart, and not always.
    assert sum(group["prefixes"] for group in intent["by_length"]) == intent["prefixes"]
    assert [row["threshold"] for row in intent["thresholds"]] == [0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
    assert metrics["demand"]["rmse"]["forecast"] < metrics["demand"]["rmse"]["last_week"]
    expected = [metrics["recall"][way]["total"] for way in ("blend", "popular")]
    assert [popular["recall"], popular["rival_recall"]] == pytest.approx(expected)
    revisited, new = metrics["recall_by_novelty"]
    assert new["blend"] < metrics["recall"]["blend"]["total"] < revisited["blend"]


def test_spark_listens_on_loopback_alone(spark, trained):
    sockets = [socket for child in psutil.Process().children(recursive=True) for socket in child.net_connections()]
    assert {s.laddr.ip.removeprefix("::ffff:") for s in sockets if s.status == "LISTEN"} == {"127.0.0.1"}


def test_mlflow_has_the_settings_metrics_times_and_model(trained):
    database, metrics = sqlite3.connect(trained / "mlflow.db"), json.loads((trained / "metrics.json").read_text())
    logged = dict(database.execute("SELECT key, value FROM metrics UNION SELECT key, value FROM params"))
    assert logged["recall.blend.total"] == metrics["recall"]["blend"]["total"]
    assert logged["stages.covisit.seconds"] == metrics["stages"]["covisit"]["seconds"]
    assert logged["rankers.lightgbm.trees"] == "40"
    curve = database.execute("SELECT step, value FROM metrics WHERE key = 'xgboost.validation_ndcg'").fetchall()
    assert [value for _, value in sorted(curve)] == metrics["stages"]["rankers"]["curves"]["xgboost"]
    (model,) = (trained / "mlflow").glob("*/artifacts/model")
    assert package.Recommender.load(model).version == metrics["model"]


def test_bad_input_leaves_the_model_as_it_was(spark, trained, shop, tmp_path):
    run = shutil.copytree(trained, tmp_path / "run")
    (tmp_path / "bad.csv").write_text("when,visitor,thing,action\n1,2,3,4\n")
    before = {file: file.read_bytes() for file in run.rglob("*") if file.is_file() and "work" not in file.parts[-4:]}
    for words, message in [
        ([tmp_path / "bad.csv"], "no item column"),
        ([tmp_path / "absent.csv"], "does not exist"),
        ([shop, "--set", "sede=1"], "no setting sede"),
        ([shop, "--set", "split.cutoff=2001-01-01"], "No event is before the cut-off"),
        ([shop, "--stage", "rankers"], "needs features"),
    ]:
        finished = nextcart("train", *words, "--out", run)
        assert (finished.status, message in finished.err) == (2, True), finished.err
    assert {file: file.read_bytes() for file in before} == before


def test_a_folder_of_someone_elses_or_in_use_is_refused(spark, trained, shop, tmp_path):
    (tmp_path / "models").mkdir()
    assert "nextcart did not write" in nextcart("train", shop, "--out", tmp_path).err
    assert os.listdir(tmp_path) == ["models"]  # noqa: PTH208
    with FileLock(trained / ".lock"):
        assert "Another run" in nextcart("train", shop, "--out", trained).err


def test_events_after_the_cutoff_do_not_reach_the_rankers_index(spark, tmp_path):
    """The log is replaced under the same path, so this also shows that its stages run again."""
    log, cutoff, indexes = simulate_shop(1500, 200), START + 20 * DAY, []
    changed = pc.if_else(pc.less(log["ts"], cutoff), log["aid"], pc.bit_wise_and(log["aid"], 63))
    for events in (log, log.set_column(1, "aid", changed)):
        pq.write_table(events, tmp_path / "log.parquet")
        for stage in ("ingest", "split", "items", "covisit"):
            words = ("--out", tmp_path / "run", "--stage", stage, "--set", f"split.cutoff={cutoff // 1000}")
            finished = nextcart("train", tmp_path / "log.parquet", *words)
            assert finished.status == 0
            assert "reused" not in finished.err
        index = Location.of(tmp_path / "run" / "work" / "history-index")
        indexes.append([(index / table).read_parquet().sort_by("item") for table in ("items", "neighbours")])
    assert indexes[0] == indexes[1]
    assert "reused" in nextcart("train", tmp_path / "log.parquet", *words).err


def test_a_log_of_clicks_with_text_ids_from_a_dataframe(spark, tmp_path):
    log = simulate_shop(2500, 200).filter(pc.field("type") == "clicks").to_pandas()
    log = log.assign(thing=log.pop("aid").map('=item "{}", red'.format), session=log["session"].map("s,{}".format))
    pq.write_table(pa.Table.from_pandas(log), tmp_path / "log.parquet")
    spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    settings = {"input.columns.item": "thing", "tracking.enabled": False}
    before = spark.sql("SET").collect()
    metrics = package.train(spark.read.parquet(str(tmp_path / "log.parquet")), tmp_path / "run", "fast", settings)
    assert spark.sql("SET").collect() == before
    spark.conf.set("spark.sql.session.timeZone", "UTC")
    assert metrics["stages"]["rankers"]["targets"] == dict.fromkeys(["clicks", "carts", "orders"], "clicks")
    assert metrics["recall"]["blend"]["total"] == pytest.approx(metrics["recall"]["blend"]["clicks"])
    for words in (["intent", tmp_path / "run", tmp_path / "log.parquet"], ["demand", tmp_path / "run"]):
        refusal = nextcart(*words, "--out", tmp_path / "out.csv")
        assert (refusal.status, f"no {words[0]} model. The log has no orders." in refusal.err) == (2, True)

    assert (
        nextcart("recommend", tmp_path / "run", tmp_path / "log.parquet", "--out", tmp_path / "lists.csv").status == 0
    )
    events = log[log["session"] == "s,7"].rename(columns={"thing": "aid"}).to_dict("records")
    lists = dict(csv.reader((tmp_path / "lists.csv").open()))
    assert json.loads(lists["s,7_orders"]) == package.Recommender.load(tmp_path / "run").recommend(events).orders


def test_a_tiny_log_of_twelve_items_gives_lists_of_twelve(spark, tmp_path):
    pq.write_table(simulate_shop(25, 12), tmp_path / "log.parquet")
    finished = nextcart("train", tmp_path / "log.parquet", "--out", tmp_path / "run", "--set", "tracking.enabled=false")
    assert finished.status == 0, finished.err
    assert all(note in finished.err for note in ("too few for a ranker", "too few to tell", "no intent model"))
    assert sorted(package.Recommender.load(tmp_path / "run").recommend([]).carts) == list(range(12))
