"""Training the perceptron: a softmax over each cut's candidates, by AdamW, in one task."""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from nextcart.names import Action
from nextcart.ranking.lesson import Lesson, Trained
from nextcart.ranking.perceptron import Perceptron
from nextcart.ranking.table import Examples
from nextcart.settings.schema import Layers
from nextcart.sparse import offsets_of, ranges

SCALING_ROWS = 50_000
FLOOR_QUANTILE = 0.05
GROUPS_PER_BATCH = 128
MIN_BATCHES = 200
WARM_UP_STEPS = 20
USUAL_SESSIONS = 10_000
MOMENTUM, SMOOTHING = 0.9, 0.99


class Batch(NamedTuple):
    """Whole groups of rows."""

    inputs: np.ndarray
    wanted: np.ndarray
    """Each row's weight as a right answer."""
    targets: np.ndarray
    handicaps: np.ndarray
    sizes: np.ndarray


def train_perceptron(lesson: Lesson, settings: Layers) -> Trained:
    return Trained(lesson.in_one_task(partial(fit, settings, lesson.seed)), "NumPy", 1)


def fit(settings: Layers, seed: int, rows: Examples) -> str:
    random, widths = np.random.default_rng(seed), [rows.features.shape[1] - 1, *settings.units, len(Action)]
    layers = [random.uniform(-1, 1, (units, inputs + 1)) / inputs**0.5 for inputs, units in pairwise(widths)]
    network = Perceptron(_scaling(rows.features[:, :-1]), [layer.astype(np.float32) for layer in layers])
    batches = _batches(rows, network, random)
    order = np.concatenate([random.permutation(len(batches)) for _ in range(settings.epochs)])
    moments = [np.zeros((2, *layer.shape), np.float32) for layer in network.layers]
    decay = settings.decay * USUAL_SESSIONS / max(len(np.unique(rows.owners)), USUAL_SESSIONS / 10)
    with threadpool_limits(1):  # The products are too small to share, and threads would change their last digits.
        for step, at in enumerate(order, 1):
            rate = settings.learning_rate * min(step / WARM_UP_STEPS, 1) * (1 - (step - 1) / len(order))
            for layer, slope, (mean, square) in zip(network.layers, slopes(network, batches[at]), moments, strict=True):
                mean += (1 - MOMENTUM) * (slope - mean)
                square += (1 - SMOOTHING) * (slope**2 - square)
                direction = mean / (1 - MOMENTUM**step) / (np.sqrt(square / (1 - SMOOTHING**step)) + 1e-8)
                layer -= rate * (direction + decay * layer)
    return network.to_json()


def slopes(network: Perceptron, batch: Batch) -> list[np.ndarray]:
    """For each layer, the gradient of the groups' mean cross-entropy."""
    *values, outputs = network.activations(batch.inputs)
    own, starts = (batch.targets, np.arange(len(batch.targets))), offsets_of(batch.sizes)[:-1]
    scores = outputs[own] + batch.handicaps
    odds = np.exp(scores - np.repeat(np.maximum.reduceat(scores, starts), batch.sizes))
    expected = odds * np.repeat(np.add.reduceat(batch.wanted, starts) / np.add.reduceat(odds, starts), batch.sizes)
    errors, found = np.zeros_like(outputs), []
    errors[own] = (expected - batch.wanted) / len(starts)
    for layer, inputs in zip(network.layers[::-1], values[::-1], strict=True):
        found.append(np.column_stack([errors @ inputs.T, errors.sum(axis=1)]))
        if inputs is not batch.inputs:
            errors = layer[:, :-1].T @ errors
            errors *= inputs > 0
    return found[::-1]


def _scaling(features: np.ndarray) -> np.ndarray:
    sample = np.nan_to_num(features[:: 1 + len(features) // SCALING_ROWS].T.copy())
    scaling = np.tile(np.array([1, 0, 1, -np.inf, np.inf], np.float32), (len(sample), 1))
    scaling[:, 0] = [max(1e-9, np.quantile(abs(row[row != 0]), FLOOR_QUANTILE)) if row.any() else 1 for row in sample]
    plain = Perceptron(scaling, []).inputs(sample)
    scaling[:, 1:] = np.column_stack([plain.mean(1), plain.std(1) + 0.1, plain.min(1), plain.max(1)])
    return scaling


def _batches(rows: Examples, network: Perceptron, random: np.random.Generator) -> list[Batch]:
    sizes, batches = rows.sizes, []
    starts = offsets_of(sizes)[:-1]
    # The root keeps a cart of twenty items from outweighing twenty carts of one.
    wanted = (rows.labels / np.repeat(np.sqrt(np.add.reduceat(rows.labels, starts)), sizes)).astype(np.float32)
    count = min(len(sizes), max(MIN_BATCHES, len(sizes) // GROUPS_PER_BATCH))
    for groups in np.array_split(random.permutation(len(sizes)), count):
        at = ranges(starts[groups], sizes[groups])
        matrix = np.ascontiguousarray(rows.features[at].T)
        inputs, targets = network.inputs(matrix[:-1]), matrix[-1].astype(np.int8)
        batches.append(Batch(inputs, wanted[at], targets, rows.handicaps[at].astype(np.float32), sizes[groups]))
    return batches
