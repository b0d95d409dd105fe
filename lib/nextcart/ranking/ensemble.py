"""The members of the blend, and how their scores become one list."""

from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np

from nextcart.candidates.shortlist import FIRST_STAGE, Shortlist
from nextcart.names import Action
from nextcart.ranking.forest import Forest
from nextcart.ranking.formats import FORMATS
from nextcart.sparse import Rows, top

Weights = Mapping[str, float]

SCORING_FEATURES = {FIRST_STAGE: FIRST_STAGE, "gru4rec": "gru4rec_session", "graphsage": "graphsage_session"}
"""The members that are not boosters, each with the feature that is its score."""


class Ensemble:
    def __init__(self, features: list[str], selection: Mapping[str, list[str]], models: Mapping[str, str]) -> None:
        forests = {name: Forest.of(FORMATS[name].trees(model), len(features)) for name, model in models.items()}
        used = np.unique([feature for forest in forests.values() for feature in forest.features]).astype(np.int64)
        self._features = [features[at] for at in used]
        self._forests = {name: f._replace(features=np.searchsorted(used, f.features)) for name, f in forests.items()}
        self._kept = {Action.named(name): np.isin(self._features, kept)[:, None] for name, kept in selection.items()}

    def scores(
        self, shortlist: Shortlist, wanted: Mapping[str, Sequence[Action]]
    ) -> dict[Action, dict[str, np.ndarray]]:
        """The wanted members' scores for their targets, each session's with mean 0 and deviation 1."""
        matrix = shortlist.matrix(self._features)
        scores: dict[Action, dict[str, np.ndarray]] = {action: {} for action in Action}
        for member, targets in wanted.items():
            if member in self._forests:
                raw = self._tree_scores(self._forests[member], matrix, targets).reshape(-1, *shortlist.items.shape)
            else:
                raw = np.stack([shortlist.features[SCORING_FEATURES[member]]] * len(targets))
            centred = raw - raw.mean(axis=2, keepdims=True)
            standard = centred / (np.sqrt(np.mean(centred**2, axis=2, keepdims=True)) + 1e-9)
            for at, target in enumerate(targets):
                scores[target][member] = standard[at]
        return scores

    def _tree_scores(self, forest: Forest, matrix: np.ndarray, targets: Sequence[Action]) -> np.ndarray:
        if not self._kept:
            return forest.scores(matrix, targets)
        return np.concatenate([forest.scores(np.where(self._kept.get(t, True), matrix, 0), [t]) for t in targets])


def blended(scores: Mapping[str, np.ndarray], weights: Weights) -> np.ndarray:
    return reduce(np.add, (np.float32(weight) * scores[member] for member, weight in weights.items() if weight))


def best_places(scores: np.ndarray, count: int) -> np.ndarray:
    """The places of each row's highest scores, best first. A tie goes to the first stage's favourite."""
    places = np.broadcast_to(np.arange(scores.shape[1]), scores.shape)
    best = top(Rows.of(places, scores - scores.min(axis=1, keepdims=True)), count)
    return best.columns.reshape(len(scores), min(count, scores.shape[1]))
