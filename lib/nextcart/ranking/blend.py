"""The blend's weights for one action, searched by Optuna."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import optuna

from nextcart.names import LIST_LENGTH
from nextcart.ranking.ensemble import Weights, blended
from nextcart.ranking.formats import RANKER_FILES
from nextcart.settings.schema import Blend


class Tuning(NamedTuple):
    """The cuts that weights are chosen on, a row for each."""

    scores: Mapping[str, np.ndarray]
    right: np.ndarray
    owners: np.ndarray


class Places:
    """For some weights, the place of each right candidate, from 0. Counting its betters needs no sort."""

    def __init__(self, scores: Mapping[str, np.ndarray], right: np.ndarray) -> None:
        self.cuts, self._places = np.nonzero(right)
        self._scores = {member: matrix[self.cuts] for member, matrix in scores.items()}
        self._earlier = np.arange(right.shape[1]) < self._places[:, None]

    def __call__(self, weights: Weights) -> np.ndarray:
        scores = blended(self._scores, weights)
        own = np.take_along_axis(scores, self._places[:, None], axis=1)
        return np.count_nonzero((scores > own) | ((scores == own) & self._earlier), axis=1)

    def hits(self, weights: Weights) -> int:
        return int(np.count_nonzero(self(weights) < LIST_LENGTH))

    def gains(self, weights: Weights) -> np.ndarray:
        """DCG's. Every move up counts, so it tells weights apart with far fewer sessions than recall needs."""
        return 1 / np.log2(2 + self(weights))


def blend_weights(tuning: Tuning, settings: Blend, seed: int) -> dict[str, float]:
    """Weights that sum to 1, and that never recall less than the best member on the tuning cuts.

    Optuna searches once for each fold of the sessions, without that fold. The mean of its answers is used if they
    did better than equal weights on the folds that they had not seen. Should one member alone still do better,
    the weights move towards it only as far as they must.
    """
    members, places = list(tuning.scores), Places(tuning.scores, tuning.right)
    rankers = [member for member in members if member in RANKER_FILES] or members
    weights = {member: (member in rankers) / len(rankers) for member in members}
    if len(members) > 1 and len(np.unique(tuning.owners)) >= settings.min_sessions:
        folds = [tuning.owners[places.cuts] % settings.folds == fold for fold in range(settings.folds)]
        found = [_search(places, ~fold, weights, settings.trials, seed + at) for at, fold in enumerate(folds)]
        unseen = sum(places.gains(searched)[fold].sum() for fold, searched in zip(folds, found, strict=True))
        if unseen > places.gains(weights).sum():
            weights = {member: float(np.mean([searched[member] for searched in found])) for member in members}
    best_alone = max(_each_alone(members), key=places.hits)
    steps = (
        {m: (1 - step) * weights[m] + step * best_alone[m] for m in members} for step in np.linspace(0, 1, 11).tolist()
    )
    return next(moved for moved in steps if places.hits(moved) >= places.hits(best_alone))


def _search(places: Places, counted: np.ndarray, start: Weights, trials: int, seed: int) -> dict[str, float]:
    def objective(trial: optuna.Trial) -> float:
        weights = {member: trial.suggest_float(member, 0, 1, step=0.05) for member in start}
        return float(places.gains(weights)[counted].sum()) if any(weights.values()) else -1

    study = new_study(seed)
    for weights in [{member: float(bool(weight)) for member, weight in start.items()}, *_each_alone(list(start))]:
        study.enqueue_trial(weights)
    study.optimize(objective, n_trials=max(trials, len(start) + 1))
    return {member: weight / sum(study.best_params.values()) for member, weight in study.best_params.items()}


def new_study(seed: int) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    return optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))


def _each_alone(members: list[str]) -> list[dict[str, float]]:
    return [{member: float(member == alone) for member in members} for alone in members]
