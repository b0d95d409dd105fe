import numpy as np
import pytest

from nextcart.index.learned.task import write_learnt
from nextcart.intent.learning import Course, Sample, TooFewError
from nextcart.intent.metrics import Predictions
from nextcart.intent.predictor import Intent
from nextcart.settings import intent as settings
from nextcart.storage import Location
from tests.samples import NO_DESCRIPTIONS, START, as_sessions

ITEMS = 3000


def shoppers(buys_after_cart, buys_otherwise, count=3000):
    """Items are rare, and an order is of the session's own: statistics that counted it would give it away."""
    random, rows = np.random.default_rng(0), []
    for session in range(count):
        items, carted = random.integers(ITEMS, size=4).tolist(), random.random() < 0.3
        bought = random.random() < (buys_after_cart if carted else buys_otherwise)
        times = START + 3_600_000 * session + 1000 * np.arange(5)
        rows.append((session, [*items, items[0]], times, [int(carted), 0, 0, 0, 2 * bought]))
    users = 1 + np.arange(count) % 700
    return Sample(as_sessions(rows), users, np.arange(count) >= 700, NO_DESCRIPTIONS)


def course(sample, **chosen):
    return Course(sample, settings.Intent(**chosen), seed=0, threads=1)


def test_orders_that_nothing_foretells_are_not_foreseen():
    scores = course(shoppers(0.25, 0.25)).scorecard()
    assert scores["roc_auc"] == pytest.approx(0.5, abs=0.07)
    assert scores["pr_auc"] < 0.35


@pytest.mark.parametrize(
    "model",
    ["logistic", "forest", "xgboost", *(pytest.param(name, marks=pytest.mark.neural) for name in settings.NETWORKS)],
)
def test_each_model_learns_calibrated_probabilities_that_no_batch_changes(model, tmp_path):
    learnt = course(shoppers(0.7, 0.1), models=[model], lstm={"epochs": 8}).table(ITEMS)
    intent = Intent(write_learnt(learnt, Location.of(tmp_path / "intent")).open())
    rows = [(0, [n, -1, n + 1], START + 1000 * np.arange(3), [n % 2, 0, 0]) for n in range(100)]
    probabilities = intent.probabilities(as_sessions(rows))
    assert [probabilities[::2].mean(), probabilities[1::2].mean()] == pytest.approx([0.1, 0.7], abs=0.1)
    assert probabilities[:9].tolist() == [intent.probabilities(as_sessions([row]))[0] for row in rows[:9]]

    bought = (0, [7, 7, *rows[1][1]], [START - 9, START - 5, *rows[1][2]], [1, 2, *rows[1][3]])
    assert intent.probabilities(as_sessions([bought, (0, [], [], [])])).tolist() == [
        probabilities[1],
        learnt.facts["buy_rate"],
    ]


def test_parts_are_apart_by_time_or_by_user():
    sample = shoppers(0.7, 0.1)
    learnt, checked, reported = course(sample).parts("time")
    assert learnt.owners.max() < checked.owners.min() <= checked.owners.max() < reported.owners.min()
    users = [set(sample.users[part.owners]) for part in course(sample).parts("user")]
    assert sum(map(len, users)) == len(set.union(*users)) == 700


def test_counting_ended_sessions_lowers_the_buying_rate():
    sample = shoppers(0.5, 0.5)
    going_on, any_time = (course(sample, ended_sessions=ended).material.prefixes for ended in (False, True))
    rates = [np.average(each.labels, weights=each.weights) for each in (going_on, any_time)]
    assert rates == pytest.approx([0.5, 4 / 9], abs=0.025)


def test_too_few_buyers_are_named():
    with pytest.raises(TooFewError, match="sessions go on to order"):
        course(shoppers(0.01, 0.001)).scorecard()


def test_the_metrics_of_a_small_case():
    predictions = Predictions(np.array([1, 0, 1, 0, 0], bool), np.array([0.9, 0.6, 0.5, 0.2, 0.1]))
    card = predictions.scorecard({"user": np.array(list("aabbb"))})
    assert [card["roc_auc"], card["pr_auc"], card["brier"]] == pytest.approx([5 / 6, 5 / 6, 0.67 / 5])
    assert card["lift"]["top_10"] == pytest.approx(2.5)
    assert (card["best_threshold"]["threshold"], card["best_threshold"]["confusion"]) == (0.5, [[2, 1], [0, 2]])
    assert card["thresholds"][-1]["buyers"] == pytest.approx({"precision": 1, "recall": 0.5, "f1": 2 / 3})
    assert [(group["group"], group["prefixes"], group["roc_auc"]) for group in card["by_user"]] == [
        ("a", 2, 1),
        ("b", 3, 1),
    ]


@pytest.mark.neural
def test_the_replay_buffer_gives_back_its_newest_at_random():
    from nextcart.intent.lstm import ReplayBuffer

    buffer, batches = ReplayBuffer(200, np.random.default_rng(0)), np.arange(500).reshape(5, 100)
    last = [buffer.exchange(batch) for batch in batches][-1]
    assert 300 <= last.min() < 400 <= last.max()
    assert ReplayBuffer(0, None).exchange(batches[2]).tolist() == batches[2].tolist()
