"""The stored intent models, each as a function from inputs to log odds. None needs the library that trained it."""

import json
from collections.abc import Callable

import numpy as np

from nextcart.intent.inputs import crossed
from nextcart.names import Action
from nextcart.onnx import open_network
from nextcart.ranking.forest import Forest
from nextcart.ranking.formats import xgboost_trees
from nextcart.settings.intent import NETWORKS

Member = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""It takes a row of inputs for each event, and the rows of each prefix's first and last events."""

WINDOW = 10
"""An LSTM starts afresh after this many events. Each event's inputs carry the totals so far."""


def open_member(name: str, stored: str) -> Member:
    return (_linear if name == "logistic" else _network if name in NETWORKS else _trees)(stored)


def window_starts(firsts: np.ndarray, lasts: np.ndarray) -> np.ndarray:
    return lasts - (lasts - firsts) % WINDOW


def _linear(stored: str) -> Member:
    weights = np.array(json.loads(stored), np.float32)
    return lambda inputs, _, lasts: (crossed(inputs[lasts]) * weights).sum(axis=1)  # BLAS would vary by batch.


def _trees(stored: str) -> Member:
    forest = Forest.of(xgboost_trees(stored), target=-1)
    return lambda inputs, _, lasts: forest.scores(np.ascontiguousarray(inputs[lasts].T), [Action.ORDER])[0]


def _network(stored: str) -> Member:
    network = open_network(stored)

    def odds(inputs: np.ndarray, firsts: np.ndarray, lasts: np.ndarray) -> np.ndarray:
        windows = zip(window_starts(firsts, lasts), lasts + 1, strict=True)
        return np.array([network.run(None, {"inputs": inputs[a:b, None]})[0][-1, 0] for a, b in windows], np.float32)

    return odds
