"""Item statistics: they propose what is popular lately, which keeps every list full."""

import numpy as np

from nextcart.candidates.source import Advice, Chosen, Features, Index, Query
from nextcart.index.tables import Table
from nextcart.names import Action
from nextcart.settings.schema import Candidates
from nextcart.sparse import Rows, top

OF_THE_SESSION = ("item_clicks_per_day", "item_clicks_per_day_7d", "item_click_repeat_rate")


class Popularity:
    def __init__(self, name: str, index: Index, settings: Candidates) -> None:
        self._statistics = {
            name: column for name, column in index["items"].numbers().items() if name.startswith("item_")
        }
        self._by_item = np.column_stack(list(self._statistics.values()))  # One trip to memory for each candidate.
        self._popular = most_popular(index["items"], Action.CLICK, settings.count)

    def advise(self, query: Query) -> Advice:
        def describe(chosen: Chosen) -> Features:
            features = dict(zip(self._statistics, np.moveaxis(self._by_item.take(chosen.items, 0), 2, 0), strict=True))
            return features | {f"session_{name}": query.mean_of(self._statistics[name]) for name in OF_THE_SESSION}

        each = (query.sessions.size, 1)
        popular = Rows.of(np.tile(self._popular.columns, each), np.tile(self._popular.values, each))
        return Advice({"popular": popular}, describe)


def most_popular(items: Table, action: Action, count: int) -> Rows:
    """One row: the items that lately had most of an action. Events of any kind break ties."""
    seen = np.flatnonzero(items["events"])
    lately = items[f"item_{action.plural}_per_day_7d"][seen] + 1e-6 * items["events"][seen] / items["events"].max()
    return top(Rows.of(seen[None], lately[None]), count)


def by_popularity(items: Table, chosen: np.ndarray) -> np.ndarray:
    numbers = np.flatnonzero(chosen).astype(np.int32)
    return numbers[np.argsort(-items["item_clicks_per_day_7d"][numbers], kind="stable")]
