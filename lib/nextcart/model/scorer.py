"""Sessions in, lists out: the code behind both the batch job and `Recommender`."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from nextcart.candidates.shortlist import Shortlister
from nextcart.index.ids import ItemIds
from nextcart.index.tables import open_index
from nextcart.logs.batch import Sessions
from nextcart.model.folder import StoredModel
from nextcart.names import LIST_LENGTH, Action
from nextcart.ranking.ensemble import Ensemble, best_places, blended


class Ranked(NamedTuple):
    """A row for each session, best first."""

    items: np.ndarray
    scores: np.ndarray


class Scorer:
    def __init__(self, model: StoredModel) -> None:
        index, recipe = open_index(model.index), model.recipe
        self.ids = ItemIds(index["ids"])
        self._shortlister = Shortlister(index, recipe.candidates)
        self._targets = recipe.ranked_as()
        self._weights = {Action.named(name): weights for name, weights in recipe.weights.items()}
        self._wanted = defaultdict(list)
        for target, weights in self._weights.items():
            for member in filter(weights.get, weights):
                self._wanted[member].append(target)
        rankers = {name: text for name, text in model.rankers.items() if name in self._wanted}
        self._ensemble = Ensemble(recipe.features, recipe.selection, rankers)

    def lists(self, sessions: Sessions) -> dict[Action, Ranked]:
        shortlist = self._shortlister.shortlist(sessions.in_order())
        scores, ranked = self._ensemble.scores(shortlist, self._wanted), {}
        for target, weights in self._weights.items():
            blend = blended(scores[target], weights)
            places = best_places(blend, LIST_LENGTH)
            ranked[target] = Ranked(
                np.take_along_axis(shortlist.items, places, 1), np.take_along_axis(blend, places, 1)
            )
        return {action: ranked[target] for action, target in self._targets.items()}
