import numpy as np
import pytest
from scipy.special import log_softmax

from nextcart.names import Action
from nextcart.ranking.perceptron import Perceptron
from nextcart.ranking.softmax import Batch, fit, slopes
from nextcart.ranking.table import Examples
from nextcart.settings.schema import Layers


def random_network(random, dtype=np.float32):
    scaling = np.c_[random.lognormal(0, 3, 5), random.normal(size=5), 1 + random.random(5), [-9] * 5, [12] * 5]
    return Perceptron(
        scaling.astype(np.float32), [random.normal(size=shape).astype(dtype) for shape in [(8, 6), (4, 9), (3, 5)]]
    )


@pytest.mark.parametrize("seed", range(3))
def test_inputs_are_standardised_signed_logarithms_within_the_range_of_training(seed):
    random = np.random.default_rng(seed)
    network = random_network(random)
    matrix = (random.lognormal(0, 5, (5, 999)) * random.choice([-1, 0, 1, np.nan], (5, 999))).astype(np.float32)
    floor, mean, deviation, lowest, highest = network.scaling.T[..., None]
    expected = np.nan_to_num(np.sign(matrix) * np.log2(1 + abs(matrix) / floor)).clip(lowest, highest)
    np.testing.assert_allclose(network.inputs(matrix) * deviation + mean, expected, atol=0.09)


def test_a_session_scores_the_same_alone_among_others_and_after_storing():
    random = np.random.default_rng(0)
    network, matrix = random_network(random), random.normal(size=(5, 40, 37)).astype(np.float32)
    stored, targets = Perceptron.from_json(network.to_json()), [Action.ORDER, Action.CLICK]
    alone = [stored.scores(matrix[:, [session]].copy(), targets) for session in range(40)]
    np.testing.assert_array_equal(np.concatenate(alone, axis=1), network.scores(matrix, targets))


def test_the_slopes_are_those_of_the_cross_entropy():
    random = np.random.default_rng(0)
    network, sizes = random_network(random, np.float64), np.array([4, 7, 2])
    wanted = np.array([1, 0, 0, 0, 0, 0.7, 0, 0.7, 0, 0, 0, 0, 1])
    batch = Batch(random.normal(size=(5, 13)), wanted, np.repeat([0, 2, 1], sizes), random.random(13), sizes)

    def loss():
        scores = network.activations(batch.inputs)[-1][batch.targets, np.arange(13)] + batch.handicaps
        return -wanted @ np.concatenate([log_softmax(group) for group in np.split(scores, [4, 11])]) / 3

    for layer, slope in zip(network.layers, slopes(network, batch), strict=True):
        for at in np.ndindex(layer.shape):
            before = loss()
            layer[at] += 1e-7
            assert slope[at] == pytest.approx((loss() - before) / 1e-7, abs=1e-3)


def test_it_learns_a_product_of_rates_for_each_action():
    random, groups, size = np.random.default_rng(0), 3000, 20
    rates, targets = random.lognormal(0, 2, (3, groups, size)).astype(np.float32), np.arange(groups) % 2
    best = np.where(targets[:, None], rates[0] / rates[1], rates[0] * rates[1]).argmax(axis=1)
    group, target = np.repeat(np.arange(groups), size), np.repeat(targets, size)
    features = np.column_stack([*rates.reshape(3, -1), target]).astype(np.float32)
    labels = (np.arange(size) == best[:, None]).ravel().astype(int)
    rows = Examples(features, labels, group, np.zeros(len(group)), target, group < 0, group)
    scores = Perceptron.from_json(fit(Layers(), 0, rows)).scores(rates, list(Action))
    assert np.mean(scores[targets, np.arange(groups)].argmax(axis=1) == best) > 0.9
