"""The blend's weights for one action, searched by Optuna for recall."""

from collections.abc import Mapping

import numpy as np
import optuna

from nextcart.names import LIST_LENGTH
from nextcart.ranking.ensemble import Weights, blended


def equal_weights(members: list[str]) -> dict[str, float]:
    return dict.fromkeys(members, 1 / len(members))


def search_weights(scores: Mapping[str, np.ndarray], right: np.ndarray, trials: int, seed: int) -> dict[str, float]:
    """Weights that sum to 1 and list the most right candidates. Each member alone is among those tried."""
    members = list(scores)
    count_hits = HitCounter(scores, right)

    def objective(trial: optuna.Trial) -> float:
        weights = {member: trial.suggest_float(member, 0, 1, step=0.05) for member in members}
        return count_hits(weights).sum() if any(weights.values()) else -1

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.enqueue_trial(dict.fromkeys(members, 1.0))
    for alone in members:
        study.enqueue_trial({member: float(member == alone) for member in members})
    study.optimize(objective, n_trials=max(trials, len(members) + 1))
    return {member: study.best_params[member] / sum(study.best_params.values()) for member in members}


class HitCounter:
    """For some weights, whether each right candidate is listed. Counting its betters needs no sort."""

    def __init__(self, scores: Mapping[str, np.ndarray], right: np.ndarray) -> None:
        self.cuts, self._places = np.nonzero(right)
        self._scores = {member: matrix[self.cuts] for member, matrix in scores.items()}
        self._earlier = np.arange(right.shape[1]) < self._places[:, None]

    def __call__(self, weights: Weights) -> np.ndarray:
        scores = blended(self._scores, weights)
        own = np.take_along_axis(scores, self._places[:, None], axis=1)
        return np.count_nonzero((scores > own) | ((scores == own) & self._earlier), axis=1) < LIST_LENGTH
