"""Recall@20 and its companions."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from nextcart.names import LIST_LENGTH, Action

WEIGHTS = {Action.CLICK: 0.1, Action.CART: 0.3, Action.ORDER: 0.6}
RESAMPLES = 300
INTERVAL = (0.025, 0.975)


class Outcome(NamedTuple):
    """How one action's lists fared, with a row for each labelled session."""

    hits: np.ndarray
    """Whether each place of the list holds a right item."""
    labels: np.ndarray
    """How many right items there are."""

    @property
    def found(self) -> np.ndarray:
        return np.minimum(self.hits.sum(axis=1), LIST_LENGTH)

    @property
    def possible(self) -> np.ndarray:
        return np.minimum(self.labels, LIST_LENGTH)

    @property
    def recall(self) -> float:
        return float(self.found.sum() / self.possible.sum())

    @property
    def ndcg(self) -> float:
        gains = 1 / np.log2(2 + np.arange(LIST_LENGTH))
        return float(np.mean(self.hits @ gains[: self.hits.shape[1]] / gains.cumsum()[self.possible - 1]))

    def companions(self) -> dict[str, float]:
        return {
            "recall_per_session": float(np.mean(self.found / self.possible)),
            "mrr": float((self.hits / np.arange(1, self.hits.shape[1] + 1)).max(axis=1).mean()),
            "ndcg": self.ndcg,
            "hit_rate_at_1": float(self.hits[:, 0].mean()),
            f"hit_rate_at_{LIST_LENGTH}": float(self.hits.any(axis=1).mean()),
        }


def recalls(outcomes: Mapping[Action, Outcome]) -> dict[str, float]:
    """Each labelled action's recall, and their weighted `total`."""
    return _with_total({action: outcome.recall for action, outcome in _labelled(outcomes).items()})


def summary(outcomes: Mapping[Action, Outcome]) -> dict[str, float]:
    scores = recalls(outcomes)
    for action, outcome in _labelled(outcomes).items():
        scores |= {f"{action.plural}_{name}": value for name, value in outcome.companions().items()}
    return scores


def intervals(outcomes: Mapping[Action, Outcome], owners: Mapping[Action, np.ndarray], seed: int) -> dict[str, float]:
    """A 95% interval on each recall, by a bootstrap over `owners`: cuts of one session rise and fall together."""
    sessions, random = np.unique(np.concatenate(list(owners.values()))), np.random.default_rng(seed)
    sums = {
        action: np.array(
            [
                np.bincount(sessions.searchsorted(owners[action]), counts, len(sessions))
                for counts in (outcome.found, outcome.possible)
            ]
        )
        for action, outcome in _labelled(outcomes).items()
    }
    samples = []
    for _ in range(RESAMPLES if sums else 0):
        drawn = np.bincount(random.integers(len(sessions), size=len(sessions)), minlength=len(sessions))
        counts = {action: (both * drawn).sum(axis=1) for action, both in sums.items()}
        samples.append(
            _with_total({action: found / possible for action, (found, possible) in counts.items() if possible})
        )
    bounds: dict[str, float] = {}
    for key in recalls(outcomes):
        low, high = np.quantile([sample[key] for sample in samples if key in sample], INTERVAL)
        bounds |= {f"{key}_low": float(low), f"{key}_high": float(high)}
    return bounds


def auc(scores: np.ndarray, right: np.ndarray) -> float | None:
    """The chance that a right candidate scores above a wrong one of the same cut, with ties as half."""
    cuts, places = np.nonzero(right & ~right.all(axis=1, keepdims=True))
    own, wrong = scores[cuts, places, None], ~right[cuts]
    wins = ((own > scores[cuts]) + 0.5 * (own == scores[cuts])) * wrong
    return float(np.mean(wins.sum(axis=1) / wrong.sum(axis=1))) if len(cuts) else None


def _labelled(outcomes: Mapping[Action, Outcome]) -> dict[Action, Outcome]:
    return {action: outcome for action, outcome in outcomes.items() if len(outcome.labels)}


def _with_total(each: Mapping[Action, float]) -> dict[str, float]:
    if not each:
        return {}
    total = sum(WEIGHTS[action] * recall for action, recall in each.items()) / sum(WEIGHTS[action] for action in each)
    return {action.plural: recall for action, recall in each.items()} | {"total": total}
