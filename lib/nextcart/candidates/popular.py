"""Item statistics: they propose what is popular lately, which keeps every list full."""

import numpy as np

from nextcart.candidates.source import Advice, Chosen, Features, Index, Query
from nextcart.index.tables import Table
from nextcart.names import Action
from nextcart.settings.schema import Candidates
from nextcart.sparse import Rows, top, weighted_sums

OF_THE_SESSION = ("item_clicks_per_day", "item_clicks_per_day_7d", "item_click_repeat_rate")


class Popularity:
    def __init__(self, name: str, index: Index, settings: Candidates) -> None:
        self._statistics = {
            name: column for name, column in index["items"].numbers().items() if name.startswith("item_")
        }
        self._by_item = np.column_stack(list(self._statistics.values()))  # One trip to memory for each candidate.
        self._of_session = {f"session_{name}": list(self._statistics).index(name) for name in OF_THE_SESSION}
        self._popular = most_popular(index["items"], Action.CLICK, settings.count)

    def advise(self, query: Query) -> Advice:
        def describe(chosen: Chosen) -> Features:
            features = dict(zip(self._statistics, self._by_item.take(chosen.items, 0).transpose(2, 0, 1), strict=True))
            means = weighted_sums(query.seeds, self._by_item)
            return features | {name: means[:, at : at + 1] for name, at in self._of_session.items()}

        columns, values = (each[None].repeat(query.sessions.size, axis=0) for each in self._popular[1:])
        return Advice({"popular": Rows.of(columns, values)}, describe)


def most_popular(items: Table, action: Action, count: int) -> Rows:
    """One row: the items that lately had most of an action. Events of any kind break ties."""
    seen = np.flatnonzero(items["events"])
    lately = items[f"item_{action.plural}_per_day_7d"][seen] + 1e-6 * items["events"][seen] / items["events"].max()
    return top(Rows.of(seen[None], lately[None]), count)


def by_popularity(items: Table, chosen: np.ndarray) -> np.ndarray:
    numbers = np.flatnonzero(chosen).astype(np.int32)
    return numbers[np.argsort(-items["item_clicks_per_day_7d"][numbers], kind="stable")]
