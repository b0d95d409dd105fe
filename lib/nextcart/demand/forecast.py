"""The forecast: the shop's recent orders a day, shared out by each item's recent clicks, carts and orders."""

from typing import NamedTuple

import numpy as np

from nextcart.names import Action

HALF_LIVES = (2, 7, 28)
RATES = [f"{action.plural}_{days}d" for action in Action for days in HALF_LIVES]
"""An item's events in an average day, with older days fading at each half-life."""
GUESSES = ("orders_7d", "orders_28d", "clicks_2d", "clicks_7d", "carts_2d", "carts_7d")
"""Of an item's share of the orders: its past share, or that scaled by the trend in its clicks or carts."""
UNTRIED_SHARE = 0.05  # Goes by clicks alone, so that an item with no order yet has a forecast.
TREND_PRIOR = 2  # Events a day, added to both sides of a trend.
STEADY_ORDERS = 20  # A day. A shop with fewer goes more by the last week than by the last two days.
OPEN = "open"
"""The orders of an item that are expected from sessions still under way."""
WEEK = 7
INTERVAL = (0.05, 0.95)


class Forecaster(NamedTuple):
    mixture: list[float]
    """The weight of each of the GUESSES in an item's share."""
    clumping: float
    drift: float
    """A count's variance is `clumping * mean + drift * mean ** 2`."""

    def per_day(self, rates: np.ndarray) -> np.ndarray:
        """From a row of RATES for each item."""
        mixed, shop = guesses(rates) @ self.mixture, dict(zip(RATES, rates.sum(axis=0), strict=True))
        level = np.average([shop["orders_2d"], shop["orders_7d"]], weights=[shop["orders_7d"], STEADY_ORDERS])
        return level * mixed / (mixed.sum() or 1)

    def interval(self, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of a negative binomial. It is worked out once for means within half a percent of each other."""
        from scipy.stats import nbinom

        logarithms, places = np.unique(np.log(expected + 1e-9).round(2), return_inverse=True)
        means = np.exp(logarithms)
        excess = self.clumping - 1 + self.drift * means + 1e-6
        low, high = (nbinom.ppf(end, means / excess, 1 / (1 + excess))[places] for end in INTERVAL)
        return np.minimum(low, np.floor(expected)), np.maximum(high, expected)


def guesses(rates: np.ndarray) -> np.ndarray:
    """A column for each of the GUESSES, which sums to 1."""
    named = dict(zip(RATES, rates.T, strict=True))
    untried = UNTRIED_SHARE * _shares(np.sqrt(named["clicks_7d"]))

    def guess(name: str) -> np.ndarray:
        action, lately = name.partition("_")[0], named[name]
        if action == Action.ORDER.plural:
            return _shares(lately) + untried
        usual = _shares(named[f"{action}_28d"]) * lately.sum()
        return (_shares(named["orders_28d"]) + untried) * (lately + TREND_PRIOR) / (usual + TREND_PRIOR)

    return np.column_stack([_shares(guess(name)) for name in GUESSES])


def day_weights(exposure: np.ndarray) -> np.ndarray:
    """By day and half-life, what turns counts into a rate. A day counts only as far as the log has it."""
    fading = 0.5 ** (np.arange(len(exposure))[::-1, None] / HALF_LIVES)
    return fading / (exposure @ fading + 1e-30)


def weekly_rhythm(events: np.ndarray, covered: np.ndarray) -> np.ndarray:
    """How busy each day of the week is, counting from the first day's, against the days around it."""
    if len(events) < WEEK:
        return np.ones(WEEK)
    around = np.convolve(events, np.ones(WEEK), "same") / (np.convolve(covered, np.ones(WEEK), "same") + 1e-30)
    weekdays = np.arange(len(events)) % WEEK
    doubt = WEEK / len(events)  # Average days that are added to each, so that a single busy Monday makes no rule.
    rhythm = (np.bincount(weekdays, events / (around + 1e-30)) + doubt) / (np.bincount(weekdays, covered) + doubt)
    return rhythm / rhythm.mean()


def _shares(values: np.ndarray) -> np.ndarray:
    return values / (values.sum() + 1e-30)
