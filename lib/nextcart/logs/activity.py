"""When a log's events happened: its period without stray times, and its events on each day."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np

from nextcart.names import DAY, HOUR, SECOND, Action

MOST_DAYS = 1000
STRAY_SHARE = 0.001
FEW_STRAYS, FEW_STRAYS_SHARE = 20, 0.02  # What a small log may have.
EARLY_SILENCE, LATE_SILENCE, SILENT_SHARE = 24, 7 * 24, 0.1  # Hours, or a share of the period, that set strays apart.


class Activity(NamedTuple):
    period: tuple[int, int]
    """Whole hours. Events outside them are strays."""
    first_day: int
    counts: np.ndarray
    """By day (UTC) and action."""
    covered: np.ndarray
    """The share of each day that the log has. A silence of over a day is taken for a hole in the log."""

    @classmethod
    def of(cls, hours: np.ndarray, actions: np.ndarray, counts: np.ndarray) -> "Activity":
        """From counts of events by hour since 1970 and action."""
        active, places = np.unique(hours, return_inverse=True)
        active = active[_without_strays(active, np.bincount(places, counts))]
        first_day, last_day = max(active[0] // 24, active[-1] // 24 - MOST_DAYS), active[-1] // 24
        inside = (hours >= max(active[0], first_day * 24)) & (hours <= active[-1])
        by_day = np.zeros((last_day - first_day + 1, len(Action)), np.int64)
        np.add.at(by_day, (hours[inside] // 24 - first_day, actions[inside]), counts[inside])

        every, bounds = np.arange(first_day * 24, (last_day + 1) * 24), np.r_[-np.inf, active, np.inf]
        silences = bounds[bounds.searchsorted(every)] - bounds[bounds.searchsorted(every, "right") - 1]
        period = int(active[0] * HOUR), int((active[-1] + 1) * HOUR - 1)
        return cls(period, int(first_day), by_day, (silences <= 24).reshape(-1, 24).mean(axis=1))

    @classmethod
    def from_json(cls, stored: list[Any]) -> "Activity":
        return cls(tuple(stored[0]), stored[1], np.array(stored[2]), np.array(stored[3]))

    def to_json(self) -> list[Any]:
        return [np.array(field).tolist() for field in self]

    def without(self, events: Iterable[tuple[int, int, int]]) -> "Activity":
        """Less some counts of events by day since 1970 and action."""
        counts = self.counts.copy()
        for day, action, count in events:
            if 0 <= day - self.first_day < len(counts):
                counts[day - self.first_day, action] -= count
        return self._replace(counts=counts)

    def newest(self, days: int) -> "Activity":
        dropped = max(0, len(self.covered) - days)
        return Activity(self.period, self.first_day + dropped, self.counts[dropped:], self.covered[dropped:])

    def date(self, day: int) -> str:
        return spelled((self.first_day + day) * DAY)[:10]


def spelled(time: int) -> str:
    return f"{datetime.fromtimestamp(time / SECOND, UTC):%Y-%m-%d %H:%M:%S} UTC"


def _without_strays(hours: np.ndarray, events: np.ndarray) -> slice:
    """Strays are a very few events at either end, beyond a long silence."""
    total, before, silences = events.sum(), events.cumsum()[:-1], np.diff(hours)
    few = max(STRAY_SHARE * total, min(FEW_STRAYS, FEW_STRAYS_SHARE * total))
    early, late = before <= few, total - before <= few
    long = SILENT_SHARE * silences[~early & ~late].sum()
    first = np.flatnonzero(early & (silences > max(EARLY_SILENCE, long))).max(initial=-1) + 1
    last = np.flatnonzero(late & (silences > max(LATE_SILENCE, long))).min(initial=len(hours))
    return slice(first, last + 1)
