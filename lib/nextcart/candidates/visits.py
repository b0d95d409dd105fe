"""What a session did to each of its distinct items."""

from typing import NamedTuple

import numpy as np

from nextcart.kernels import kernel
from nextcart.logs.batch import Sessions
from nextcart.names import HOUR, SECOND
from nextcart.sparse import Rows, slots

ACTION_WEIGHTS = (1.0, 2.0, 2.0)
VISIT = np.dtype(
    [
        ("counts", np.float32, 3),
        ("last_action", np.float32),
        ("steps_since_last", np.float32),
        ("steps_since_first", np.float32),
        ("items_since_last", np.float32),
        ("seconds_since_last", np.float32),
        ("seconds_viewed", np.float32),
        ("returns", np.float32),
    ]
)


class Visits(NamedTuple):
    rows: Rows
    """Each session's distinct items, newest first, weighed by how often, how lately and how they were touched."""
    details: np.ndarray
    """A VISIT for each of them."""

    @classmethod
    def of(cls, sessions: Sessions, width: int) -> "Visits":
        details = np.zeros(len(sessions.items), VISIT)
        rows = Rows(*_visits(sessions, details, slots(width)))
        return cls(rows, details[: len(rows.columns)])


@kernel
def _visits(sessions: Sessions, details: np.ndarray, slot: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    offsets, filled = np.zeros(len(sessions.offsets), np.int64), 0
    items, weights = np.empty_like(sessions.items), np.zeros(len(sessions.items), np.float32)
    for session in range(len(offsets) - 1):
        last = sessions.offsets[session + 1] - 1
        for at in range(last, sessions.offsets[session] - 1, -1):
            item, steps, age = sessions.items[at], last - at, sessions.times[last] - sessions.times[at]
            if slot[item] < 0:
                slot[item], items[filled], visit = filled, item, details[filled]
                visit["last_action"], visit["items_since_last"] = sessions.actions[at], filled - offsets[session]
                visit["steps_since_last"], visit["seconds_since_last"] = steps, age / SECOND
                filled += 1
            else:
                details[slot[item]]["returns"] += sessions.items[at + 1] != item
            visit = details[slot[item]]
            visit["counts"][sessions.actions[at]] += 1
            visit["steps_since_first"] = steps
            visit["seconds_viewed"] += min(sessions.times[min(at + 1, last)] - sessions.times[at], HOUR) / SECOND
            weights[slot[item]] += ACTION_WEIGHTS[sessions.actions[at]] / (1 + steps) ** 0.7 / (1 + age / HOUR) ** 0.2
        offsets[session + 1] = filled
        for at in range(offsets[session], filled):
            slot[items[at]] = -1
    return offsets, items[:filled], weights[:filled]
