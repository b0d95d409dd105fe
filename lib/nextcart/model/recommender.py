"""One session's lists, in the caller's process."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from numbers import Integral, Real
from typing import Any

import numpy as np
import pyarrow as pa

from nextcart.errors import InputError
from nextcart.logs.batch import Sessions
from nextcart.logs.vocabulary import EPOCH_UNITS, action_words, plain
from nextcart.model.folder import StoredModel
from nextcart.model.scorer import Scorer
from nextcart.names import LATEST, SECOND, Action
from nextcart.storage import Location

MAX_EVENTS = 100_000


@dataclass(frozen=True)
class Recommendation:
    """Item ids, best first."""

    clicks: list[int] | list[str]
    carts: list[int] | list[str]
    orders: list[int] | list[str]


class Recommender:
    """A trained model, opened without Spark. Threads may share one."""

    def __init__(self, model: StoredModel) -> None:
        self.version = model.version
        self._scorer = Scorer(model)
        self._actions = action_words(model.recipe.input.actions)

    @classmethod
    def load(cls, run: str | os.PathLike[str]) -> "Recommender":
        """Open the model in use in a run folder, or the model in one of its `models/` folders."""
        return cls(StoredModel.in_use(Location.of(run)))

    def recommend(self, events: Iterable[Mapping[str, Any]]) -> Recommendation:
        """The lists for one session's events, in any order. Each has `aid`, `ts` and `type`."""
        parsed = {self._parsed(number, event) for number, event in enumerate(events)}
        times, actions, ids = zip(*parsed, strict=True) if parsed else ((), (), ())
        items = self._scorer.ids.numbers(pa.array(ids, pa.string()))
        session = Sessions(np.array([0, len(ids)]), items, np.array(times, np.int64), np.array(actions, np.int8))
        lists = self._scorer.lists(session)
        return Recommendation(*(self._scorer.ids.ids(lists[action].items[0]).to_pylist() for action in Action))

    def _parsed(self, number: int, event: Any) -> tuple[int, Action, str]:
        if number >= MAX_EVENTS:
            raise InputError(f"A session may have at most {MAX_EVENTS:,} events.")
        if not isinstance(event, Mapping) or not {"aid", "ts"} <= event.keys():
            raise InputError(f"events[{number}] must be a mapping with aid, ts and type, not {event!r:.80}.")
        item, time, word = event["aid"], _milliseconds(event["ts"]), event.get("type", Action.CLICK.word)
        if isinstance(item, bool) or not isinstance(item, Integral | str):
            raise InputError(f"events[{number}].aid must be an integer or text, not {item!r:.80}.")
        if not 0 <= time <= LATEST:
            raise InputError(f"events[{number}].ts must be a time since 1970 or a datetime, not {event['ts']!r:.80}.")
        if plain(word) not in self._actions:
            raise InputError(f"events[{number}].type must be clicks, carts or orders, not {word!r:.80}.")
        return round(time), self._actions[plain(word)], str(item)


def _milliseconds(time: Any) -> float:
    if isinstance(time, datetime):
        return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp() * SECOND
    if isinstance(time, bool) or not isinstance(time, Real):
        return math.nan
    return next((float(time) * unit for below, unit in EPOCH_UNITS.values() if time < below), math.nan)
