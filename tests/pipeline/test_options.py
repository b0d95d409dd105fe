"""One run with every option that needs no PyTorch, and one with the networks."""

import json
import sqlite3
import tomllib

import numpy as np
import pyarrow.parquet as pq
import pytest

from nextcart import Recommender
from nextcart.candidates.shortlist import Shortlister
from nextcart.index.tables import open_index
from nextcart.logs.simulate import AISLE, START
from nextcart.model.folder import StoredModel
from nextcart.settings.layers import file_layer, load_settings
from nextcart.storage import Location
from tests.conftest import nextcart
from tests.samples import clicks, lists_without_training_libraries

NEW_ITEM = 600  # It is in the first aisle, and in no event.
OPTIONS = """
graph.enabled = false
tracking.enabled = false
intent.models = ["logistic", "forest"]
networks = { graphsage.enabled = false, gru4rec.enabled = false }

[rankers]
oversampling.order = 3
features_per_action = 12
perceptron = { units = [16], epochs = 3 }
lightgbm.enabled = false
xgboost.enabled = false
catboost.trees = 60
"""


@pytest.fixture(scope="module")
def arguments(shop):
    items = [f"{item},aisle {item % NEW_ITEM // AISLE},brand {item % 3},{1 + item % 7}" for item in range(NEW_ITEM + 1)]
    (shop.parent / "items.csv").write_text("\n".join(["aid,category,brand,price", *items]))
    (shop.parent / "options.toml").write_text(OPTIONS)
    return shop, "--preset=full", "--items", shop.parent / "items.csv", "--config", shop.parent / "options.toml"


@pytest.fixture(scope="module")
def run(spark, arguments, tmp_path_factory):
    run = tmp_path_factory.mktemp("options")
    finished = nextcart("train", *arguments, "--out", run)
    assert finished.status == 0, finished.err
    return run


@pytest.mark.slow
def test_catboost_learns_from_each_actions_best_features(run):
    metrics = json.loads((run / "metrics.json").read_text())
    assert metrics["recall"]["catboost"]["clicks_mrr"] > metrics["recall"]["first_stage"]["clicks_mrr"]
    selection = metrics["stages"]["features"]["selection"]
    assert [len(kept) for kept in selection.values()] == [12] * 3
    assert "next_last_rate" in selection["clicks"]  # Simulated shoppers often step to the next item.
    assert selection["clicks"] != selection["orders"]


@pytest.mark.slow
def test_intent_and_the_map_use_the_catalogue(run):
    categories = json.loads((run / "metrics.json").read_text())["intent"]["by_category"]
    assert {group["group"].split()[0] for group in categories} == {"aisle"}
    assert "Colour is category" in (run / "report.html").read_text()


@pytest.mark.slow
def test_oversampling_repeats_a_cut_with_other_negatives(run):
    table = pq.read_table(run / "work" / "features", columns=["target", "group", "position"]).to_pandas()
    groups = table[table["target"] == 2].groupby("group")["position"].agg(tuple)
    copies = groups.groupby(groups.index // 5).nunique()  # A cut's five lists: clicks, carts, and orders three times.
    assert set(copies) == {3}


@pytest.mark.slow
def test_the_catalogue_proposes_and_describes_an_item_that_no_event_names(run):
    model = StoredModel.in_use(Location.of(run))
    shortlist = Shortlister(open_index(model.index), model.recipe.candidates).shortlist(clicks([3], [NEW_ITEM], [300]))
    at = shortlist.items[0].tolist().index(NEW_ITEM)
    assert NEW_ITEM not in shortlist.items[2]
    assert shortlist.features["same_category_as_session"][0, at] == shortlist.features["same_brand_as_last"][0, at] == 1
    assert shortlist.features["log_price_over_last"][0, at] == pytest.approx(np.log(7 / 5))
    listed = Recommender.load(run).recommend([{"aid": NEW_ITEM, "ts": START}]).clicks
    assert sum(item < AISLE for item in listed) > 10


@pytest.mark.slow
def test_tune_writes_a_config_file_and_spares_others(run, arguments, tmp_path):
    finished = nextcart("tune", *arguments, "--run", run, "--trials", 2, "--out", tmp_path / "tuned.toml")
    assert finished.status == 0, finished.err
    assert all(f"{ranker} trial 2 of 2" in finished.err for ranker in ("catboost", "perceptron"))
    assert tomllib.loads((tmp_path / "tuned.toml").read_text())["rankers"]["catboost"].keys() >= {"leaves", "l2"}
    assert load_settings("full", file_layer(str(tmp_path / "tuned.toml"))).rankers.features_per_action == 12
    assert "did not write it" in nextcart("tune", *arguments, "--run", run, "--out", arguments[-1]).err


def test_asking_for_the_networks_without_pytorch_gets_the_install_command(spark, shop, tmp_path, monkeypatch):
    monkeypatch.setattr("nextcart.spark.torch.find_spec", lambda _: None)
    finished = nextcart("train", shop, "--out", tmp_path / "run", "--preset", "full")
    assert (finished.status, "pip install '.[neural]'" in finished.err) == (2, True)
    assert not (tmp_path / "run").exists()


@pytest.mark.neural
def test_the_networks_train_through_spark_and_score_without_pytorch(spark, shop, tmp_path):
    lstm = ['--set=intent.models=["logistic", "dqn_lstm"]', "--set=intent.lstm.epochs=5"]
    networks = [f"--set=networks.{name}.enabled=true" for name in ("gru4rec", "graphsage")]
    finished = nextcart("train", shop, "--out", tmp_path, "--preset=fast", *networks, *lstm)
    assert finished.status == 0, finished.err
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["weights"]["clicks"].keys() == {"perceptron", "gru4rec", "graphsage"}
    assert metrics["recall"]["gru4rec"]["clicks"] > 3 * metrics["recall"]["popular"]["clicks"]
    assert metrics["intent"]["members"]["dqn_lstm"]["roc_auc"] > 0.6
    logged = sqlite3.connect(tmp_path / "mlflow.db").execute(
        "SELECT value FROM metrics WHERE key = 'gru4rec.loss' ORDER BY step"
    )
    assert [value for (value,) in logged] == metrics["stages"]["networks"]["curves"]["gru4rec"]
    assert len(lists_without_training_libraries(tmp_path)) == 20
