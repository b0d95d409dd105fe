import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nextcart import InputError, Recommender
from nextcart.logs.simulate import simulate_shop
from nextcart.model.policy import read_ids
from nextcart.settings.logs import Columns
from nextcart.storage import Location
from tests.conftest import nextcart
from tests.samples import EVENT

LISTS = ("clicks", "carts", "orders")
SESSION = [EVENT, EVENT | {"aid": 8, "ts": EVENT["ts"] + 1, "type": "orders"}]


def lists(run, events, **rules):
    answer = Recommender.load(run, rules).recommend(events)
    return [getattr(answer, name) for name in LISTS]


def test_the_most_popular_items_can_be_blocked_and_lists_stay_full(trained):
    popular = lists(trained, [], k=150)[0]
    assert len(set(popular)) == 150
    for listed in lists(trained, [], blocked=popular):
        assert (len(set(listed)), set(listed) & set(popular)) == (20, set())


@pytest.mark.parametrize(("allowed", "length"), [(range(300, 340), 20), (range(5, 12), 5)])
def test_lists_are_as_full_as_the_stock_allows(trained, allowed, length):
    for listed in lists(trained, SESSION, allowed=[*allowed, "unknown"], leave_out="seen"):
        assert len(set(listed)) == len(listed) == length
        assert set(listed) <= set(allowed) - {7, 8}


def test_ordered_or_seen_items_are_left_out_however_long_ago(trained):
    assert [7 in lists(trained, SESSION, leave_out=rule)[0] for rule in ("nothing", "ordered", "seen")] == [
        True,
        True,
        False,
    ]
    assert 8 not in lists(trained, SESSION, leave_out="ordered")[0]
    long = [EVENT | {"aid": item, "ts": EVENT["ts"] + item} for item in range(570)]
    assert [len(set(listed) - set(range(570))) for listed in lists(trained, long, leave_out="seen")] == [20] * 3


def test_the_combined_list_follows_its_weights(trained):
    answer = Recommender.load(trained, {"combined": {"cart": 1}}).recommend(SESSION)
    assert answer.combined == answer.carts != answer.clicks


def test_the_batch_job_follows_the_same_rules(spark, trained, tmp_path):
    pq.write_table(log := simulate_shop(60, 600, seed=9), tmp_path / "sessions.parquet")
    (tmp_path / "stock.txt").write_text("\n".join(map(str, range(0, 600, 40))))
    rules = {
        "k": 14,
        "blocked": [40],
        "allowed_file": str(tmp_path / "stock.txt"),
        "leave_out": "seen",
        "combined": ["click", "order"],
    }
    settings = [f"--set=rules.{name}={json.dumps(value)}" for name, value in rules.items()]
    assert (
        nextcart(
            "recommend", trained, tmp_path / "sessions.parquet", "--out", tmp_path / "lists.parquet", *settings
        ).status
        == 0
    )
    model, sessions = Recommender.load(trained, rules), log.to_pandas().groupby("session")
    rows = pq.read_table(tmp_path / "lists.parquet").to_pylist()
    assert (len(rows), max(len(row["items"]) for row in rows)) == (4 * 60, 14)
    assert min(len(row["items"]) for row in rows) < 14
    for row in rows:
        assert row["items"] == getattr(
            model.recommend(sessions.get_group(row["session"]).to_dict("records")), row["type"]
        )


@pytest.mark.parametrize(
    ("rules", "message"), [({"allowed": ["x"]}, "leave no item"), ({"top": 5}, "no setting rules.top")]
)
def test_rules_that_cannot_be_followed_are_named(trained, rules, message):
    with pytest.raises(InputError, match=message):
        Recommender.load(trained, rules)


@pytest.mark.parametrize(
    "content",
    [
        "007\r\n\r\na, b\r\n",
        '\ufeffSKU\n007\n"a, b"\n',
        "stock;Item ID\n3;007\n4;a, b\n",
        pa.table({"x": ["007", "a, b"]}),
    ],
)
def test_a_file_of_items_in_any_usual_form(tmp_path, content):
    file = tmp_path / "stock"
    file.write_text(content) if isinstance(content, str) else pq.write_table(content, file)
    assert read_ids(Location.of(file), Columns()) == ["007", "a, b"]
