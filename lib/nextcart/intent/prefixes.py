"""What intent learns from: prefixes that hold no order, each with whether one followed."""

from typing import NamedTuple

import numpy as np

from nextcart.intent.inputs import steps_of
from nextcart.intent.knowledge import Knowledge, Records, before_any_order, buys
from nextcart.intent.predictor import LAST_EVENTS
from nextcart.logs.batch import Sessions

CUTS = 8  # Of each session, with repeats, so that a long one weighs no more than a short one.
PATIENT_SHARE = 0.9  # Of buyers, whose wait for their first order is given to every session.
LONGEST_WAIT = 0.1  # Of the sessions' period.


class Prefixes(NamedTuple):
    """A row for each, oldest session first."""

    owners: np.ndarray
    firsts: np.ndarray
    lasts: np.ndarray
    """The places of its first and last events."""
    labels: np.ndarray
    weights: np.ndarray
    """How many of its session's cuts fell on it."""

    def where(self, chosen: np.ndarray) -> "Prefixes":
        return Prefixes(*(column[chosen] for column in self))

    def merged(self, others: "Prefixes") -> "Prefixes":
        both = Prefixes(*map(np.concatenate, zip(self, others, strict=True)))
        return both.where(np.argsort(both.lasts))

    @property
    def buyers(self) -> int:
        return len(np.unique(self.owners[self.labels]))

    @property
    def others(self) -> int:
        return len(np.unique(self.owners[~self.labels]))


class Material(NamedTuple):
    steps: np.ndarray
    known: Knowledge
    """These two have a row for each event before an order."""
    prefixes: Prefixes

    @classmethod
    def of(cls, sessions: Sessions, records: Records, ended: bool, seed: int) -> "Material":
        """Sessions are oldest first. With `ended`, a cut may fall after a session's last event."""
        starts = sessions.times[sessions.offsets[:-1]]
        browsing = sessions.where(before_any_order(sessions) & (sessions.positions < LAST_EVENTS))
        known = records.known(browsing.items, starts[browsing.owners])

        draws = np.random.default_rng(seed).random((sessions.size, CUTS))
        places = sessions.lengths - (not ended)
        positions = (draws * places[:, None]).astype(np.int64)
        usable = (positions < np.minimum(places, browsing.lengths)[:, None]) & _settled(sessions)[:, None]
        lasts, weights = np.unique((browsing.offsets[:-1, None] + positions)[usable], return_counts=True)
        owners = browsing.owners[lasts]
        prefixes = Prefixes(owners, browsing.offsets[owners], lasts, buys(sessions)[owners], weights)
        return cls(steps_of(browsing, known), known, prefixes)


def _settled(sessions: Sessions) -> np.ndarray:
    """Whether each session began long enough before the log's end for an order to have arrived."""
    starts, end = sessions.times[sessions.offsets[:-1]], sessions.times.max()
    first_orders = (sessions.offsets[:-1] + sessions.counts(before_any_order(sessions)))[buys(sessions)]
    waits = sessions.times[first_orders] - starts[buys(sessions)]
    wait = np.quantile(waits, PATIENT_SHARE) if len(waits) else 0
    return starts <= end - min(wait, LONGEST_WAIT * (end - starts.min()))
