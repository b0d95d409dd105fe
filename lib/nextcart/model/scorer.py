"""Sessions in, lists out: the code behind both the batch job and `Recommender`."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from nextcart.candidates.shortlist import Limits, Shortlist, Shortlister
from nextcart.index.ids import ItemIds
from nextcart.index.tables import open_index
from nextcart.logs.batch import Sessions
from nextcart.model.folder import FORECASTS, StoredModel
from nextcart.model.policy import Policy
from nextcart.names import COMBINED, Action
from nextcart.ranking.ensemble import Ensemble, best_places, blended
from nextcart.sparse import Rows, among


class Ranked(NamedTuple):
    """By session, list and place."""

    items: np.ndarray
    scores: np.ndarray
    lengths: np.ndarray
    """How many places each session's lists fill. It is all of them, unless the rules leave too few items."""


class Scorer:
    def __init__(self, model: StoredModel, policy: Policy | None = None) -> None:
        self.index = index = open_index({name: table for name, table in model.index.items() if name not in FORECASTS})
        recipe, policy = model.recipe, policy or Policy.none()
        self.ids, self.rules = ItemIds(index["ids"]), policy.rules
        self.names = [action.plural for action in Action] + [COMBINED] * bool(self.rules.combined)
        """Of the lists."""
        limits = Limits(self.rules.k, policy.listable(self.ids), self.rules.leave_out != "nothing")
        self.shortlister = Shortlister(index, recipe.candidates, limits)
        self._targets = recipe.ranked_as()
        self._weights = {Action.named(name): weights for name, weights in recipe.weights.items()}
        self._wanted = defaultdict(list)
        for target, weights in self._weights.items():
            for member in filter(weights.get, weights):
                self._wanted[member].append(target)
        rankers = {name: text for name, text in model.rankers.items() if name in self._wanted}
        self._ensemble = Ensemble(recipe.features, recipe.selection, rankers)

    def lists(self, sessions: Sessions) -> Ranked:
        """Each session's events are in order."""
        left_out = self._left_out(sessions)
        shortlist = self.shortlister.shortlist(sessions, left_out)
        scores, (size, count) = self.scores(shortlist), shortlist.items.shape
        lengths = np.full(size, min(count, self.rules.k))
        if left_out is not None:
            barred = among(shortlist.items, left_out)
            scores = np.where(barred[:, None], scores.min(axis=2, keepdims=True) - 1, scores)
            lengths = np.minimum(lengths, count - barred.sum(axis=1))
        places = best_places(scores.reshape(-1, count), self.rules.k).reshape(size, len(self.names), -1)
        owners = np.arange(size)[:, None, None]
        return Ranked(
            shortlist.items[owners, places], scores[owners, np.arange(len(self.names))[:, None], places], lengths
        )

    def scores(self, shortlist: Shortlist) -> np.ndarray:
        """By session, list and candidate."""
        members = self._ensemble.scores(shortlist, self._wanted)
        blends = {target: blended(members[target], weights) for target, weights in self._weights.items()}
        lists: dict[str, np.ndarray] = {action.word: blends[target] for action, target in self._targets.items()}
        if self.rules.combined:
            lists[COMBINED] = blended(lists, {**self.rules.combined})  # type: ignore[dict-item]
        return np.concatenate([scores[:, None] for scores in lists.values()], axis=1)

    def _left_out(self, sessions: Sessions) -> Rows | None:
        if self.rules.leave_out == "nothing":
            return None
        least = Action.ORDER if self.rules.leave_out == "ordered" else Action.CLICK
        own = sessions.where((sessions.items >= 0) & (sessions.actions >= least))
        return Rows(own.offsets, own.items, np.ones(len(own.items), np.float32))
