"""What the shop knew of an item at some moment.

In training that moment is the session's start, so no session's own order is ever among its inputs.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from nextcart.logs.batch import Sessions
from nextcart.names import BRAND, CATEGORY, DAY, ITEM, PRICE, TIME, Action

OWN = ("visits", "recent_visits", "buyers", "orders", "carts", "later_events", "arrivals", "shop_carts")
"""Logarithms. The item's share of all visits, ever and lately; how much more often than other items' its visitors
buy anything, order it, cart it, browse on and arrive at it; and how often the whole shop's visitors carted lately."""
COMPANY = ("visits", "buyers", "orders")
"""These again, for the items of the sessions that visited it. A rare item is known mostly by the company it keeps."""
STATISTICS = (*OWN, *(f"company_{name}" for name in COMPANY))
PRIOR_COMPANY = 2
PRIOR_VISITS = 20
RECENT = 7 * DAY
RARE_SHARE = 1e-5
MISSING = "missing"


class Knowledge(NamedTuple):
    """A row for each item that was asked about."""

    statistics: np.ndarray
    categories: np.ndarray
    """Numbered from 1, commonest first, with 0 for MISSING."""
    brands: np.ndarray
    prices: np.ndarray
    """NaN where missing."""

    def take(self, rows: np.ndarray) -> "Knowledge":
        return Knowledge(*(column.take(rows, axis=0) for column in self))


Stretch = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""A stretch of time for each item: from and to among the visits, and from and to among the sessions."""


class Totals(NamedTuple):
    """Running sums, of the visits themselves and then of each of their outcomes."""

    by_visit: np.ndarray
    by_session: np.ndarray

    def over(self, stretch: Stretch) -> tuple[np.ndarray, np.ndarray]:
        """Each item's, and the whole shop's. Those are never zero."""
        first, last, since, until = stretch
        return self.by_visit[last] - self.by_visit[first], self.by_session[until] - self.by_session[since] + 1


class Records:
    """The visits to items before any order: by item, and then in the order in which their sessions ended."""

    def __init__(self, sessions: Sessions, descriptions: pd.DataFrame) -> None:
        ends = sessions.times[sessions.offsets[1:] - 1]
        self._ends, ranks = np.sort(ends), np.argsort(np.argsort(ends, kind="stable"))
        keys = sessions.items.astype(np.int64) << 32 | ranks[sessions.owners]
        browsing = np.flatnonzero(before_any_order(sessions))
        self._keys, firsts = np.unique(keys[browsing], return_index=True)
        visits = browsing[firsts]
        items, owners = sessions.items[visits], sessions.owners[visits]
        self._outcomes = self._totals(
            buys(sessions)[owners],
            *(np.isin(self._keys, keys[sessions.actions == action]) for action in (Action.ORDER, Action.CART)),
            np.log1p(sessions.steps_back[visits]),
            sessions.positions[visits] == 0,
        )
        own = self._own(self._places(items, sessions.times[sessions.offsets[owners]]))
        sizes = np.bincount(owners)[owners]
        self._company = self._totals(
            *(np.bincount(owners, own[:, OWN.index(name)])[owners] / sizes for name in COMPANY)
        )

        described = descriptions.fillna({TIME: 0}).astype({ITEM: "int64", TIME: "int64", PRICE: "float32"})
        described = described.sort_values([TIME, ITEM, CATEGORY, BRAND, PRICE], ignore_index=True)
        described[[CATEGORY, BRAND, PRICE]] = described.groupby(ITEM)[[CATEGORY, BRAND, PRICE]].ffill()
        self.names: dict[str, list[str]] = {}
        for group in (CATEGORY, BRAND):
            latest = described.drop_duplicates(ITEM, keep="last").set_index(ITEM)[group]
            common = latest.reindex(sessions.items).value_counts().index.append(pd.Index(described[group].dropna()))
            self.names[group] = [MISSING, *common.unique()]
            described[group] = common.unique().get_indexer(described[group]) + 1
        self._described = described

    def known(self, items: np.ndarray, moments: np.ndarray) -> Knowledge:
        """From the sessions that had ended, and the descriptions that had appeared, before each moment."""
        asked = pd.DataFrame({ITEM: items.astype(np.int64), TIME: moments}).sort_values(TIME, kind="stable")
        found = pd.merge_asof(asked, self._described, on=TIME, by=ITEM, allow_exact_matches=False)
        found = found.set_index(asked.index).sort_index()
        categories, brands = (found[group].fillna(0).to_numpy(np.int32) for group in (CATEGORY, BRAND))
        places = self._places(items, moments)
        company, shop = self._company.over(places[0])
        usual = shop[:, 1:] / shop[:, :1]
        unusual = (company[:, 1:] - company[:, :1] * usual) / (company[:, :1] + PRIOR_COMPANY)
        return Knowledge(
            np.hstack([self._own(places), unusual], dtype=np.float32),
            categories,
            brands,
            found[PRICE].to_numpy(np.float32),
        )

    def _totals(self, *outcomes: np.ndarray) -> Totals:
        columns = [np.ones(len(self._keys)), *outcomes]
        by_session = [np.bincount(self._keys & 0xFFFFFFFF, column, len(self._ends)) for column in columns]
        return Totals(
            *(np.pad(np.column_stack(each).cumsum(axis=0), [(1, 0), (0, 0)]) for each in (columns, by_session))
        )

    def _places(self, items: np.ndarray, moments: np.ndarray) -> tuple[Stretch, Stretch]:
        """Of all time before each moment, and of the RECENT part of it."""
        ranks = [np.zeros_like(moments), *(self._ends.searchsorted(moments - back) for back in (RECENT, 0))]
        first, lately, last = (self._keys.searchsorted(items.astype(np.int64) << 32 | rank) for rank in ranks)
        return (first, last, ranks[0], ranks[2]), (lately, last, ranks[1], ranks[2])

    def _own(self, places: tuple[Stretch, Stretch]) -> np.ndarray:
        (own, shop), (own_lately, shop_lately) = (self._outcomes.over(stretch) for stretch in places)
        expected = shop[:, 1:] / shop[:, :1]
        lifts = (own[:, 1:] + PRIOR_VISITS * expected) / ((own[:, :1] + PRIOR_VISITS) * expected)
        shares = [RARE_SHARE + part[:, 0] / whole[:, 0] for part, whole in ((own, shop), (own_lately, shop_lately))]
        return np.log(np.column_stack([*shares, lifts, shop_lately[:, 3] / shop_lately[:, 0]]))


def buys(sessions: Sessions) -> np.ndarray:
    return sessions.counts(sessions.actions == Action.ORDER) > 0


def before_any_order(sessions: Sessions) -> np.ndarray:
    """For each event, whether its session has had no order up to and including it."""
    orders = np.append(0, np.cumsum(sessions.actions == Action.ORDER))
    return orders[1:] == np.repeat(orders[sessions.offsets[:-1]], sessions.lengths)
