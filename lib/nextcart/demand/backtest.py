"""Fitting the forecast on past weeks, and judging it on weeks that it had not seen."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import nnls

from nextcart.demand.forecast import GUESSES, RATES, WEEK, Forecaster, day_weights, guesses, weekly_rhythm
from nextcart.names import Action

UNFITTED = Forecaster([1 / len(GUESSES)] * len(GUESSES), clumping=1.5, drift=0.3)
LEAST_HISTORY = 3  # Days.
WEEKS_FITTED = 28  # One starts on every day, so they overlap.
WEEKS_TESTED = 42
EVEN_ORDERS = 10  # Credited evenly, so that a few orders make no rule.
ROUNDS = 50
WHOLE_DAY = 0.75  # A quiet night beside a missing day looks missing too.


class Week(NamedTuple):
    """What was known on a day, and each item's orders in the seven days from it."""

    rates: np.ndarray
    exposure: float
    """How many average days those make."""
    orders: np.ndarray


class Past:
    def __init__(self, counts: np.ndarray, events: np.ndarray, covered: np.ndarray) -> None:
        """`counts` is by item, action and day. The others are the whole shop's, by day."""
        self._counts, self._events, self._covered = counts, events, covered

    def exposure(self, today: int) -> np.ndarray:
        """For every day, with the weekly rhythm as it was known before `today`."""
        return self._covered * np.resize(self.rhythm(today), len(self._covered))

    def rhythm(self, today: int) -> np.ndarray:
        return weekly_rhythm(self._events[:today], self._covered[:today])

    def forecaster(self, today: int) -> Forecaster:
        """Fitted on the weeks that had ended before `today`."""
        weeks = [week for day, week in self._weeks.items() if day + WEEK <= today and week.orders.any()][-WEEKS_FITTED:]
        if not weeks:
            return UNFITTED
        shares = np.concatenate([guesses(week.rates)[week.orders > 0] for week in weeks])
        orders, mixture = np.concatenate([week.orders[week.orders > 0] for week in weeks]), np.array(UNFITTED.mixture)
        for _ in range(ROUNDS):  # Expectation maximisation: each order is credited to the guesses that foresaw it.
            credit = mixture * (orders / (shares @ mixture + 1e-30) @ shares) / WEEK + EVEN_ORDERS / len(GUESSES)
            mixture = credit / credit.sum()
        fitted = UNFITTED._replace(mixture=mixture.tolist())
        means = np.concatenate([fitted.per_day(week.rates) * week.exposure for week in weeks])
        errors, scale = np.concatenate([week.orders for week in weeks]) - means, 1 + means
        clumping, drift = nnls(np.column_stack([means, means**2]) / scale[:, None], errors**2 / scale)[0]
        return fitted._replace(clumping=max(1.0, float(clumping)), drift=float(drift))

    def backtest(self) -> dict[str, Any]:
        """Over each complete week that follows a week with data, against two simple rules."""
        days = [
            day
            for day in self._weeks
            if day >= WEEK
            and self._covered[day - WEEK : day].any()
            and min(self._covered[day : day + WEEK]) >= WHOLE_DAY
        ][-WEEKS_TESTED:]
        actual = np.array([self._weeks[day].orders for day in days])
        if not actual.any():
            return {"weeks": 0}
        forecasters = {day: self.forecaster(day) for day in days}
        expected = np.array([f.per_day(self._weeks[d].rates) * self._weeks[d].exposure for d, f in forecasters.items()])
        low, high = np.stack(list(map(Forecaster.interval, forecasters.values(), expected)), axis=1)
        forecasts = {
            "forecast": expected,
            "last_week": np.array([self._mean_week(day, 1) for day in days]),
            "last_four_weeks": np.array([self._mean_week(day, 4) for day in days]),
        }
        inside = (low <= actual) & (actual <= high)
        return {
            "weeks": len(days),
            "items": actual.shape[1],
            "rmse": {name: float(np.sqrt(np.mean((each - actual) ** 2))) for name, each in forecasts.items()},
            "bias": {name: float(each.sum() / actual.sum() - 1) for name, each in forecasts.items()},
            "coverage": float(inside.mean()),
            **({"coverage_of_sellers": float(inside[expected >= 1].mean())} if (expected >= 1).any() else {}),
            "days": days,
            "totals": {
                name: each.sum(axis=1).round(1).tolist() for name, each in (forecasts | {"actual": actual}).items()
            },
        }

    @cached_property
    def _weeks(self) -> dict[int, Week]:
        weeks = {}
        for day in range(len(self._covered) - WEEK + 1):
            if self._covered[:day].sum() >= LEAST_HISTORY:
                exposure, coming = self.exposure(day), slice(day, day + WEEK)
                rates = (self._counts[..., :day] @ day_weights(exposure[:day])).reshape(-1, len(RATES))
                weeks[day] = Week(rates, exposure[coming].sum(), self._counts[:, Action.ORDER, coming].sum(axis=1))
        return weeks

    def _mean_week(self, today: int, weeks: int) -> np.ndarray:
        """The rules too are told which days are missing."""
        days = slice(max(0, today - weeks * WEEK), today)
        return WEEK * self._counts[:, Action.ORDER, days].sum(axis=1) / self._covered[days].sum()
