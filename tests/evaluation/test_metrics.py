import numpy as np
import pytest
from sklearn.metrics import ndcg_score, roc_auc_score

from nextcart.evaluation.metrics import Outcome, auc, intervals, summary
from nextcart.names import Action


def test_the_companions_of_recall_worked_by_hand():
    hits = np.zeros((3, 20), bool)
    hits[0, [0, 4]] = hits[1, 3] = True
    scores = summary({Action.CART: Outcome(hits, np.array([2, 4, 1]))})
    assert (scores["carts"], scores["total"], scores["carts_recall_per_session"]) == pytest.approx(
        (3 / 7, 3 / 7, 1.25 / 3)
    )
    assert (scores["carts_hit_rate_at_1"], scores["carts_hit_rate_at_20"]) == pytest.approx((1 / 3, 2 / 3))
    assert scores["carts_mrr"] == pytest.approx(1.25 / 3)


@pytest.mark.parametrize("seed", range(3))
def test_ndcg_and_auc_equal_scikit_learns(seed):
    random = np.random.default_rng(seed)
    right = random.random((30, 50)).argsort(axis=1) < 3
    scores = right + random.normal(size=right.shape)
    hits = np.take_along_axis(right, np.argsort(-scores)[:, :20], axis=1)
    assert Outcome(hits, right.sum(axis=1)).ndcg == pytest.approx(ndcg_score(right, scores, k=20))
    assert auc(scores.round(), right) == pytest.approx(np.mean(list(map(roc_auc_score, right, scores.round()))))


def test_more_cuts_of_the_same_sessions_do_not_narrow_the_interval():
    hit = np.arange(400) % 2 == 0

    def width(cuts, owners):
        outcome = Outcome(np.repeat(hit, cuts)[:, None], np.ones(400 * cuts, int))
        bounds = intervals({Action.CLICK: outcome}, {Action.CLICK: owners}, seed=0)
        return bounds["total_high"] - bounds["total_low"]

    assert width(1, np.arange(400)) == pytest.approx(2 * 1.96 * 0.5 / 20, rel=0.15)
    assert width(9, np.repeat(np.arange(400), 9)) == width(1, np.arange(400))
    assert width(9, np.arange(3600)) < width(1, np.arange(400)) / 2
