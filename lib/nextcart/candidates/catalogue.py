"""The catalogue: it proposes items of the session's categories, new ones too, and compares brands and prices."""

import numpy as np

from nextcart.candidates.source import Advice, Chosen, Features, Index, Query
from nextcart.settings.schema import Candidates
from nextcart.sparse import Rows, spread, summed, top

PER_CATEGORY = 30
NEW_PER_CATEGORY = 5
FEW_EVENTS = 3  # An item with fewer has no neighbours to speak of.


class CatalogueMatch:
    def __init__(self, name: str, index: Index, settings: Candidates) -> None:
        self._name, table, items = name, index[name], index["items"]
        self._groups = {group: table[group] for group in ("category", "brand")}
        self._log_prices, self._priced = np.log1p(table["price"]), table["price"] > 0

        categories, size = table["category"], int(table["category"].max()) + 1
        listed = np.flatnonzero(categories)
        lately = items["item_clicks_per_day_7d"][listed] + 1e-3
        self._best = top(Rows.grouped(categories[listed], listed, lately, size), PER_CATEGORY).shares()
        new = items["events"][listed] < FEW_EVENTS
        self._new = top(
            Rows.grouped(categories[listed[new]], listed[new], lately[new], size), NEW_PER_CATEGORY
        ).shares()

    def advise(self, query: Query) -> Advice:
        categories = summed(
            query.seeds._replace(columns=self._groups["category"][query.seeds.columns]), self._best.size
        )
        proposals = {
            self._name: spread(categories, self._best, query.width),
            "new_items": spread(categories, self._new, query.width),
        }
        return Advice(proposals, lambda chosen: self._describe(query, chosen))

    def _describe(self, query: Query, chosen: Chosen) -> Features:
        features, last = {}, query._replace(seeds=query.seeds.firsts().shares())
        prices = np.where(self._priced[chosen.items], self._log_prices[chosen.items], np.nan)
        for name, seeds in {"session": query, "last": last}.items():
            for group, numbers in self._groups.items():
                features[f"same_{group}_as_{name}"] = seeds.share_in_group(numbers, chosen)
            priced = seeds.mean_of(self._priced)
            features[f"log_price_over_{name}"] = prices - seeds.mean_of(self._log_prices) / np.where(
                priced, priced, np.nan
            )
        return features | {"log_price": prices}
