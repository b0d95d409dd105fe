"""Recall@20 and its companions."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from nextcart.names import LIST_LENGTH, Action

WEIGHTS = {Action.CLICK: 0.1, Action.CART: 0.3, Action.ORDER: 0.6}


class Outcome(NamedTuple):
    """How one action's lists fared, with a row for each labelled session."""

    hits: np.ndarray
    """Whether each place of the list holds a right item."""
    labels: np.ndarray
    """How many right items there are."""

    @property
    def possible(self) -> np.ndarray:
        return np.minimum(self.labels, LIST_LENGTH)

    @property
    def recall(self) -> float:
        return float(np.minimum(self.hits.sum(axis=1), LIST_LENGTH).sum() / self.possible.sum())

    @property
    def mrr(self) -> float:
        return float((self.hits / np.arange(1, self.hits.shape[1] + 1)).max(axis=1).mean())


def recalls(outcomes: Mapping[Action, Outcome]) -> dict[str, float]:
    """Each labelled action's recall, and their weighted `total`."""
    each = {action: outcome.recall for action, outcome in outcomes.items() if len(outcome.labels)}
    if not each:
        return {}
    total = sum(WEIGHTS[action] * recall for action, recall in each.items()) / sum(map(WEIGHTS.__getitem__, each))
    return {action.plural: recall for action, recall in each.items()} | {"total": total}


def summary(outcomes: Mapping[Action, Outcome]) -> dict[str, float]:
    mrr = {f"{action.plural}_mrr": outcome.mrr for action, outcome in outcomes.items() if len(outcome.labels)}
    return recalls(outcomes) | mrr
