"""One session's lists, in the caller's process."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nextcart.errors import InputError
from nextcart.intent.predictor import Intent
from nextcart.model.events import Event, EventReader, as_sessions
from nextcart.model.folder import StoredModel
from nextcart.model.policy import Policy
from nextcart.model.reasons import Reason, reasons_for
from nextcart.model.scorer import Scorer
from nextcart.settings.layers import checked
from nextcart.settings.schema import Rules
from nextcart.storage import Location

Ids = list[int] | list[str]


@dataclass(frozen=True)
class Recommendation:
    """Item ids, best first."""

    clicks: Ids
    carts: Ids
    orders: Ids
    combined: Ids | None = None
    """With `rules.combined`."""
    purchase_probability: float | None = None
    """None if the model has no intent model."""


class Recommender:
    """A trained model, opened without Spark. Threads may share one."""

    def __init__(self, model: StoredModel, policy: Policy) -> None:
        self.version = model.version
        self._scorer = Scorer(model, policy)
        self._intent = Intent(model.index["intent"].open()) if "intent" in model.index else None
        self.events = EventReader(self._scorer.ids, model.recipe.input.actions)
        for table in self._scorer.index.values():
            table.page_in()
        self.answer([[]])  # Loads the kernels, so that the first shopper does not wait for them.

    @classmethod
    def load(cls, run: str | os.PathLike[str], rules: Mapping[str, Any] | None = None) -> "Recommender":
        """Open the model in use in a run folder, or one of its `models/` folders. `rules` is such as `{"k": 5}`."""
        model = StoredModel.in_use(Location.of(run))
        return cls(model, Policy.of(model.recipe, checked(Rules, rules or {}, "rules")))

    def recommend(self, events: Iterable[Mapping[str, Any]]) -> Recommendation:
        """The lists for one session's events, in any order. Each has `aid`, `ts` and `type`."""
        return self.answer([self.events.read(events)])[0]

    def answer(self, sessions: Sequence[Sequence[Event]]) -> list[Recommendation]:
        """For several sessions that `events.read` gave. Each gets what it would alone, in less time."""
        batch = as_sessions(sessions)
        ranked, chances = self._scorer.lists(batch), self._intent and self._intent.probabilities(batch).tolist()
        answers = zip(
            self._scorer.ids.listed(ranked.items), ranked.lengths, chances or [None] * batch.size, strict=True
        )
        return [
            Recommendation(*(items[:length] for items in lists), purchase_probability=chance)  # type: ignore[misc]
            for lists, length, chance in answers
        ]

    def similar(self, item: int | str) -> Ids:
        """The items that are nearest to one, nearest first. An item that was never seen with another has none."""
        if (number := self._scorer.ids.number(str(item))) < 0:
            raise InputError(f"The model does not know the item {item!r:.80}.")
        return list(self._scorer.ids.listed(self._scorer.shortlister.nearest(np.array([number])).columns))

    def explain(self, events: Iterable[Mapping[str, Any]]) -> dict[str, list[Reason]]:
        """The same lists as `recommend` gives, by name, with the sources and events behind each item."""
        return reasons_for(self._scorer, self.events.read(events))
