"""Sessions in, probabilities out: the code behind both the batch job and `Recommender`."""

from typing import Any, NamedTuple

import numpy as np

from nextcart.index.tables import Table
from nextcart.intent.inputs import Encoding, steps_of
from nextcart.intent.knowledge import STATISTICS, Knowledge, buys
from nextcart.intent.members import open_member
from nextcart.logs.batch import Sessions
from nextcart.names import Action

LAST_EVENTS = 200


class Fitted(NamedTuple):
    encoding: Encoding
    members: dict[str, str]
    weights: dict[str, float]
    bias: float
    """With the weights, it turns the members' scores into calibrated log odds."""
    buy_rate: float

    @classmethod
    def from_facts(cls, facts: dict[str, Any]) -> "Fitted":
        lowest, spans, *widths = facts["encoding"]
        encoding = Encoding(np.array(lowest, np.float32), np.array(spans, np.float32), *widths)
        return cls(encoding, *(facts[name] for name in cls._fields[1:]))

    def facts(self) -> dict[str, Any]:
        return self._asdict() | {"encoding": [np.array(part).tolist() for part in self.encoding]}

    def probabilities(self, scores: dict[str, np.ndarray]) -> np.ndarray:
        odds = self.bias + sum(weight * scores[name].astype(np.float64) for name, weight in self.weights.items())
        return 1 / (1 + np.exp(-odds))


class Intent:
    def __init__(self, table: Table) -> None:
        self._fitted = Fitted.from_facts(table.facts)
        self._members = {name: open_member(name, stored) for name, stored in self._fitted.members.items()}
        # The last row is for an unknown item, whose number is -1.
        self._known = Knowledge(table.matrix("statistics", len(STATISTICS)), *(table[n] for n in Knowledge._fields[1:]))

    def probabilities(self, sessions: Sessions) -> np.ndarray:
        """From each session's events since its last order. With none, it is the shop's buying rate."""
        sessions = _since_last_order(sessions)
        known, present = self._known.take(sessions.items), sessions.lengths > 0
        inputs = self._fitted.encoding.inputs(steps_of(sessions, known), known)
        firsts, lasts = sessions.offsets[:-1][present], sessions.offsets[1:][present] - 1
        probabilities = np.full(sessions.size, self._fitted.buy_rate)
        scores = {name: member(inputs, firsts, lasts) for name, member in self._members.items()}
        probabilities[present] = self._fitted.probabilities(scores)
        return probabilities


def _since_last_order(sessions: Sessions) -> Sessions:
    if len(sessions.items) <= LAST_EVENTS and not buys(sessions).any():
        return sessions
    ordered = sessions.actions == Action.ORDER
    so_far = np.append(0, np.cumsum(ordered))
    none_later = so_far[:-1] == np.repeat(so_far[sessions.offsets[1:]], sessions.lengths)
    return sessions.where(none_later & (sessions.steps_back < LAST_EVENTS))
