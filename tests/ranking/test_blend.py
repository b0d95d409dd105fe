import numpy as np
import pytest

from nextcart.ranking.blend import Places, Tuning, blend_weights
from nextcart.ranking.ensemble import best_places, blended
from nextcart.settings.schema import Blend


def noisy_members(seed, noise):
    random = np.random.default_rng(seed)
    right = random.random((600, 100)) < 0.02
    return right, {
        name: (right + random.normal(0, size, right.shape)).astype(np.float32) for name, size in noise.items()
    }


@pytest.mark.parametrize("seed", range(3))
def test_counting_betters_equals_listing(seed):
    right, scores = noisy_members(seed, {"a": 1, "b": 1})
    scores, weights = {name: matrix.round() for name, matrix in scores.items()}, {"a": 0.25, "b": 0.75}
    listed = np.argsort(-blended(scores, weights), axis=1, kind="stable")[:, :20]
    assert (best_places(blended(scores, weights), 20) == listed).all()
    assert Places(scores, right).hits(weights) == np.take_along_axis(right, listed, axis=1).sum()


def test_the_blend_beats_each_member_and_all_but_ignores_noise():
    right, scores = noisy_members(0, {"lightgbm": 1, "xgboost": 30, "gru4rec": 1})
    weights, hits = blend_weights(Tuning(scores, right, np.arange(600)), Blend(), seed=0), Places(scores, right).hits
    assert sum(weights.values()) == pytest.approx(1)
    assert weights["xgboost"] < 0.03
    assert hits(weights) > max(hits({member: 1}) for member in scores)


def test_with_few_sessions_the_rankers_weigh_the_same_unless_one_alone_is_better():
    def weights(noise):
        right, scores = noisy_members(0, noise)
        return blend_weights(Tuning(scores, right, np.arange(600) // 10), Blend(), seed=0)

    assert weights({"lightgbm": 1, "xgboost": 1, "gru4rec": 1}) == {"lightgbm": 0.5, "xgboost": 0.5, "gru4rec": 0}
    assert weights({"lightgbm": 1, "xgboost": 30})["lightgbm"] == 1
