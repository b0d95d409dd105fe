"""A caller's events, checked and put in the form that the model reads."""

import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from nextcart.errors import InputError
from nextcart.index.ids import ItemIds
from nextcart.logs.batch import Sessions
from nextcart.logs.vocabulary import EPOCH_UNITS, action_words, plain
from nextcart.names import LATEST, SECOND, Action
from nextcart.settings.logs import ActionWords
from nextcart.sparse import offsets_of

MAX_EVENTS = 100_000
# The usual type comes first: asking an abstract one takes ten times as long.
MAPPINGS, IDS, NUMBERS = (dict, Mapping), (int, str, Integral), (int, Real)


class Event(NamedTuple):
    """In the order that sorts a session."""

    time: int
    action: Action
    item: int
    """Its number in the dictionary, or -1."""
    id: str


class EventReader:
    def __init__(self, ids: ItemIds, words: ActionWords) -> None:
        self._ids, self._actions = ids, action_words(words)

    def read(self, events: Iterable[Mapping[str, Any]]) -> list[Event]:
        """Oldest first, without exact repeats."""
        if not isinstance(events, Iterable) or isinstance(events, Mapping | str):
            raise InputError(f"events must be a list of mappings with aid, ts and type, not {events!r:.80}.")
        return sorted({self._event(number, event) for number, event in enumerate(events)})

    def _event(self, number: int, event: Any) -> Event:
        if number >= MAX_EVENTS:
            raise InputError(f"A session may have at most {MAX_EVENTS:,} events.")
        if not isinstance(event, MAPPINGS) or "aid" not in event or "ts" not in event:
            raise InputError(f"events[{number}] must be a mapping with aid, ts and type, not {event!r:.80}.")
        item, time, word = event["aid"], _milliseconds(event["ts"]), event.get("type", "click")
        if isinstance(item, bool) or not isinstance(item, IDS):
            raise InputError(f"events[{number}].aid must be an integer or text, not {item!r:.80}.")
        if not 0 <= time <= LATEST:
            raise InputError(f"events[{number}].ts must be a time since 1970 or a datetime, not {event['ts']!r:.80}.")
        if (
            action := self._actions.get(word if isinstance(word, str) and word in self._actions else plain(word))
        ) is None:
            raise InputError(f"events[{number}].type must be clicks, carts or orders, not {word!r:.80}.")
        return Event(round(time), action, self._ids.number(str(item)), str(item))


def as_sessions(sessions: Sequence[Sequence[Event]]) -> Sessions:
    times, actions, items = np.array([event[:3] for events in sessions for event in events], np.int64).reshape(-1, 3).T
    offsets = offsets_of(np.array([len(events) for events in sessions]))
    return Sessions(offsets, items.astype(np.int32), times.copy(), actions.astype(np.int8))


def _milliseconds(time: Any) -> float:
    if isinstance(time, datetime):
        return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp() * SECOND
    if isinstance(time, bool) or not isinstance(time, NUMBERS) or time < 0:
        return math.nan
    for below, unit in EPOCH_UNITS.values():
        if time < below:
            return float(time) * unit
    return math.nan
