import json

import lightgbm
import numpy as np
import pyarrow.parquet as pq
import pytest
import xgboost
from pyspark.sql import functions as F

from nextcart.ranking.formats import lightgbm_trees
from nextcart.ranking.lesson import Lesson
from nextcart.ranking.lightgbm import train_lightgbm
from nextcart.settings.schema import Booster
from nextcart.spark.cluster import Cluster
from nextcart.spark.threads import pool_threads
from nextcart.storage import Location
from tests.ranking.test_forest import our_scores


@pytest.fixture(scope="module")
def table(trained):
    rows = pq.read_table(trained / "work" / "features").to_pandas()
    return rows.assign(features=[np.frombuffer(packed, np.float32) for packed in rows["features"]])


def test_our_scores_equal_those_of_the_boosters_that_spark_trained(trained, table):
    rows = np.stack(table["features"][:3000])
    first, second = ((trained / "work" / "rankers" / name).read_text() for name in ("lightgbm.txt", "xgboost.json"))
    assert "objective=lambdarank" in first
    assert json.loads(second)["learner"]["objective"]["name"] == "rank:pairwise"
    theirs = lightgbm.Booster(model_str=first).predict(rows)
    np.testing.assert_allclose(our_scores("lightgbm", first, rows), theirs, atol=1e-5)
    theirs = xgboost.Booster(model_file=bytearray(second.encode())).inplace_predict(rows)
    np.testing.assert_allclose(our_scores("xgboost", second, rows), theirs, atol=1e-5)


def test_negatives_are_sampled_by_action_and_every_group_has_a_positive(table):
    groups = table.groupby(["target", "group"])["label"].agg(["sum", "count"])
    assert groups["sum"].min() == 1
    assert 0 < table["group"].min() < table["group"].max() < 2**31, "XGBoost would merge groups"
    kept = (groups["count"] - groups["sum"]) / (table["position"].max() + 1 - groups["sum"])
    assert kept.groupby("target").mean().tolist() == pytest.approx([0.25, 0.5, 0.2], abs=0.01)
    assert table.groupby("owner")["validation"].nunique().max() == 1


def test_the_handicap_undoes_the_samples_bias(table):
    wrong, middle = table[table["label"] == 0], table["position"].max() / 2
    assert wrong["position"].mean() < 0.7 * middle
    assert np.average(wrong["position"], weights=np.exp(wrong["handicap"])) == pytest.approx(middle, rel=0.02)


def test_vectors_and_arrays_hold_the_tables_features(spark, trained, table):
    lesson = Lesson(spark, Location.of(trained / "work" / "features"), 0, 0, None, seed=0)
    expected = np.stack(table.sort_values(["group", "position"])["features"][:50])
    for vectors in (False, True):
        np.testing.assert_array_equal([list(row.features) for row in lesson.by_session(1, vectors).head(50)], expected)


def test_no_session_is_split_between_workers(spark, trained):
    lesson = Lesson(spark, Location.of(trained / "work" / "features"), 0, 0, None, seed=0)
    rows = lesson.by_session(3, vectors=False).withColumn("worker", F.spark_partition_id())
    placed = rows.select("owner", "worker").distinct().toPandas()
    assert placed["owner"].is_unique
    assert set(placed["worker"]) == {0, 1, 2}


@pytest.mark.parametrize(("machine", "trainer"), [("x86_64", "SynapseML"), ("aarch64", "no build for aarch64")])
def test_lightgbm_stops_early_with_or_without_synapseml(spark, trained, table, monkeypatch, machine, trainer):
    monkeypatch.setattr("platform.machine", lambda: machine)
    lesson = Lesson(
        spark,
        Location.of(trained / "work" / "features"),
        len(table),
        table["group"].nunique(),
        Cluster.of(spark),
        seed=0,
    )
    result = train_lightgbm(lesson, Booster(trees=300, learning_rate=0.5, patience=3))
    assert trainer in result.trainer
    assert not pool_threads(spark), "spark-submit would never return"
    assert len(lightgbm_trees(result.model)) < 50
    scores = our_scores("lightgbm", result.model, np.stack(table["features"]))
    assert scores[table["label"] == 1].mean() > np.quantile(scores, 0.8)


@pytest.mark.parametrize(
    ("rows", "groups", "slots", "workers"),
    [(9000, 300, 64, 1), (9e4, 3000, 64, 2), (2e6, 8e4, 64, 8), (2e6, 8e4, 1, 1)],
)
def test_workers_follow_the_table_and_never_outnumber_the_slots(rows, groups, slots, workers):
    assert Lesson(None, None, rows, groups, None, seed=0).workers(slots) == workers
