"""The members of the blend, and how their scores become one list."""

from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np

from nextcart.candidates.shortlist import FIRST_STAGE, Shortlist
from nextcart.kernels import kernel
from nextcart.names import Action
from nextcart.ranking.forest import Forest
from nextcart.ranking.formats import BOOSTERS
from nextcart.ranking.perceptron import Perceptron
from nextcart.sparse import Rows, top

Weights = Mapping[str, float]

SCORING_FEATURES = {FIRST_STAGE: FIRST_STAGE, "gru4rec": "gru4rec_session", "graphsage": "graphsage_session"}
"""The members that are not rankers, each with the feature that is its score."""


class Ensemble:
    def __init__(self, features: list[str], selection: Mapping[str, list[str]], models: Mapping[str, str]) -> None:
        self._features = features
        self._forests = {
            name: Forest.of(BOOSTERS[name](model), len(features)) for name, model in models.items() if name in BOOSTERS
        }
        self._networks = {name: Perceptron.from_json(model) for name, model in models.items() if name not in BOOSTERS}
        self._kept = {Action.named(name): np.isin(features, kept)[:, None, None] for name, kept in selection.items()}

    def scores(
        self, shortlist: Shortlist, wanted: Mapping[str, Sequence[Action]]
    ) -> dict[Action, dict[str, np.ndarray]]:
        """The wanted members' scores for their targets, each session's with mean 0 and deviation 1."""
        matrix = shortlist.matrix(self._features).reshape(len(self._features), *shortlist.items.shape)
        scores: dict[Action, dict[str, np.ndarray]] = {action: {} for action in Action}
        for member, targets in wanted.items():
            if member in SCORING_FEATURES:
                raw = np.array([shortlist.features[SCORING_FEATURES[member]]] * len(targets))
            elif self._kept:
                masked = (np.where(self._kept.get(target, True), matrix, 0) for target in targets)
                raw = np.concatenate([self._raw(member, m, [t]) for m, t in zip(masked, targets, strict=True)])
            else:
                raw = self._raw(member, matrix, targets)
            standard = _standardised(raw.reshape(-1, raw.shape[2])).reshape(raw.shape)
            for at, target in enumerate(targets):
                scores[target][member] = standard[at]
        return scores

    def _raw(self, ranker: str, matrix: np.ndarray, targets: Sequence[Action]) -> np.ndarray:
        """From features by session and candidate, to targets by session and candidate."""
        if ranker in self._networks:
            return self._networks[ranker].scores(matrix, targets)
        return self._forests[ranker].scores(matrix.reshape(len(matrix), -1), targets).reshape(-1, *matrix.shape[1:])


def blended(scores: Mapping[str, np.ndarray], weights: Weights) -> np.ndarray:
    return reduce(np.add, (np.float32(weight) * scores[member] for member, weight in weights.items() if weight))


def best_places(scores: np.ndarray, count: int) -> np.ndarray:
    """The places of each row's highest scores, best first. A tie goes to the first stage's favourite."""
    places = np.arange(scores.shape[1])[None].repeat(len(scores), axis=0)
    best = top(Rows.of(places, scores - scores.min(axis=1, keepdims=True)), count)
    return best.columns.reshape(len(scores), min(count, scores.shape[1]))


@kernel
def _standardised(scores: np.ndarray) -> np.ndarray:
    standard = np.empty(scores.shape, np.float32)
    for row in range(len(scores)):
        mean, scale = scores[row].mean(), 1 / (scores[row].std() + 1e-9)
        for at in range(scores.shape[1]):
            standard[row, at] = (scores[row, at] - mean) * scale
    return standard
