import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pandas as pd
import pytest

from nextcart import InputError, Recommender
from nextcart.logs.simulate import AISLE
from tests.samples import EVENT, lists_without_training_libraries


@pytest.fixture(scope="module")
def model(trained):
    return Recommender.load(trained)


def test_it_needs_neither_spark_nor_the_boosters(trained, model):
    assert lists_without_training_libraries(trained) == model.recommend([EVENT]).clicks


def test_it_has_learnt_the_simulated_shelves(model):
    assert sum(item + 1 in model.recommend([EVENT | {"aid": item}]).clicks[:3] for item in range(100)) > 80


def test_other_spellings_of_an_event(model):
    moment = datetime.fromtimestamp(EVENT["ts"] / 1000, UTC)
    for spelling in ({"aid": "7"}, {"ts": EVENT["ts"] // 1000}, {"ts": moment}, {"type": "View"}, {"type": 0}):
        assert model.recommend([EVENT, EVENT | spelling]) == model.recommend([EVENT])


def test_a_cart_makes_an_order_likelier(model):
    clicked, carted = (
        model.recommend([EVENT, EVENT | {"ts": EVENT["ts"] + 9000, "type": kind}]) for kind in ("clicks", "carts")
    )
    assert 0 < clicked.purchase_probability < carted.purchase_probability - 0.2


def test_explain_credits_the_event_that_an_item_follows(model):
    events = [EVENT | {"aid": 107}, EVENT | {"aid": 310, "ts": EVENT["ts"] + 9000}]
    reasons = model.explain(events)["clicks"]
    assert [why.item for why in reasons] == model.recommend(events).clicks
    why = {why.item: why for why in reasons}
    for own in (107, 310):
        assert {why[item].events[0]["aid"] for item in why if item // AISLE == own // AISLE} == {own}
    assert (next(iter(why[107].sources)), "revisit" in why[311].sources) == ("revisit", False)
    assert sum(why[311].sources.values()) == pytest.approx(1, abs=0.03)
    assert [(why.sources, why.events) for why in model.explain([])["orders"]] == [({"popular": 1}, [])] * 20


def test_mlflow_loads_it_as_a_pyfunc(trained, model):
    import mlflow.pyfunc

    loaded = mlflow.pyfunc.load_model(next(trained.glob("mlflow/*/artifacts/model")).as_uri())
    answers = loaded.predict(pd.DataFrame([EVENT | {"session": "a"}, EVENT | {"session": "b", "aid": 9}]))
    assert answers.to_dict("records")[0] == {"session": "a"} | vars(model.recommend([EVENT]))
    assert len(answers) == 2


def test_threads_may_share_it(model):
    sessions = [[EVENT | {"aid": item}, EVENT | {"aid": item + 40}] for item in range(200)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(model.recommend, sessions)) == list(map(model.recommend, sessions))


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ([EVENT, {"aid": 7}], r"events\[1\] must be"),
        ([EVENT | {"aid": None}], "aid must be"),
        ([EVENT | {"ts": float("nan")}], "ts must be"),
        ([EVENT | {"type": "wish"}], "type must be"),
        ([EVENT] * 100_001, "at most 100,000"),
    ],
)
def test_a_bad_event_is_named(model, events, message):
    with pytest.raises(InputError, match=message):
        model.recommend(events)


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("rankers/lightgbm.txt", lambda text: text[:-9], "lightgbm.txt is damaged"),
        ("index/intent/_table.json", lambda text: text.replace("0", "1"), "_table.json is damaged"),
        ("model.json", lambda text: text[:-9], "model.json is damaged"),
        ("model.json", lambda text: json.dumps({"format": 99}), "Upgrade nextcart"),
    ],
)
def test_a_damaged_or_newer_model_is_named(trained, model, tmp_path, file, change, message):
    copy = shutil.copytree(trained / "models" / model.version, tmp_path / "model")
    (copy / file).write_text(change((copy / file).read_text()))
    with pytest.raises(InputError, match=message):
        Recommender.load(copy)


def test_a_folder_with_no_model(tmp_path):
    with pytest.raises(InputError, match="There is no model"):
        Recommender.load(tmp_path)
