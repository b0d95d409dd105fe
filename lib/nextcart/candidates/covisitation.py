"""The neighbour table: it proposes the neighbours of a session's items, and theirs, and describes each pair."""

from typing import Any, NamedTuple

import numpy as np

from nextcart.candidates.source import Advice, Chosen, Features, Index, Query, of_best
from nextcart.index.covisit.neighbours import weights_of
from nextcart.kernels import kernel
from nextcart.names import Action
from nextcart.settings.schema import Candidates
from nextcart.sparse import Rows, pull, slots, spread, top

PRIOR = 3  # Events added below a rate.
SECOND_HOP_FROM = 30
HOP_LINKS = 30


class Pairs(NamedTuple):
    """For each candidate, over the session's items that have it as a neighbour."""

    rate: np.ndarray
    """By view: the weighted mean of the pair's weight over the item's events."""
    last_rate: np.ndarray
    """By view: that of the newest item alone."""
    previous_rate: np.ndarray
    """By view: that of the item before it."""
    weight: np.ndarray
    """By view: the sum of the pair's weights."""
    linked_items: np.ndarray
    linked_share: np.ndarray
    best_strength: np.ndarray
    previous_strength: np.ndarray


class Covisitation:
    def __init__(self, name: str, index: Index, settings: Candidates) -> None:
        self._items, table = index["items"], index[name]
        self._links, self._weights = table.links(), weights_of(table)
        views = table.facts["views"]
        self._events = [self._items[action.plural] for action in Action]
        self._counted = np.array([[[view["from"].get(a.word, 0) for view in views.values()]] for a in Action], float)
        self._wanted = [
            (f"{name}_{measure}", measure, number)
            for number, (name, view) in enumerate(views.items())
            for measure in _measures_of(view)
        ]

    def advise(self, query: Query) -> Advice:
        first_hop = spread(query.seeds, self._links, query.width)
        second_hop = spread(top(first_hop, SECOND_HOP_FROM), self._links, query.width, HOP_LINKS)

        def describe(chosen: Chosen) -> Features:
            # Walking back from a candidate finds the rare item whose few neighbours are all near the session.
            goals = {"covisit_back": query.seeds, "second_hop_back": first_hop, "third_hop_back": second_hop}
            back = {name: pull(chosen.items, self._links, goal, query.width, HOP_LINKS) for name, goal in goals.items()}
            return self._describe(query, chosen) | back | {f"{name}_of_best": of_best(back[name]) for name in back}

        return Advice({"covisit": first_hop, "second_hop": second_hop}, describe)

    def _describe(self, query: Query, chosen: Chosen) -> Features:
        events = np.array([counts.take(query.seeds.columns) for counts in self._events])
        per_event = (1 / (np.add.reduce(events[..., None] * self._counted) + PRIOR)).astype(np.float32)
        pairs = _pairs(query.seeds, per_event, self._links, self._weights, chosen.rows, slots(query.width))
        own_events = self._items["events"].take(chosen.rows.columns)[:, None] + np.float32(PRIOR)
        by_view = {"rate": pairs.rate, "last_rate": pairs.last_rate, "previous_rate": pairs.previous_rate}
        by_view |= {"per_day": pairs.weight / self._items.facts["days"], "reverse_rate": pairs.weight / own_events}
        by_view = {name: each.T.reshape(each.shape[1], *chosen.items.shape) for name, each in by_view.items()}
        features = {f"covisit_{name}": getattr(pairs, name).reshape(chosen.items.shape) for name in Pairs._fields[4:]}
        return features | {name: by_view[measure][view] for name, measure, view in self._wanted}


def _measures_of(view: dict[str, Any]) -> list[str]:
    suited = {
        "previous_rate": view["direction"] == "forward",
        "per_day": view["once"] or view["gap_scale"],
        "reverse_rate": view["length_decay"] or view["distance_decay"],
    }
    return ["rate", "last_rate", *(measure for measure in suited if suited[measure])]


@kernel
def _pairs(
    seeds: Rows, per_event: np.ndarray, links: Rows, narrow: np.ndarray, chosen: Rows, slot: np.ndarray
) -> Pairs:
    size, views = len(chosen.columns), narrow.shape[1]
    rate, last_rate, previous_rate, count = np.zeros((4, size, views), np.float32)
    linked_items, linked_share, best_strength, previous_strength = np.zeros((4, size), np.float32)
    for session in range(len(seeds.offsets) - 1):
        for at in range(chosen.offsets[session], chosen.offsets[session + 1]):
            slot[chosen.columns[at]] = at
        for seed in range(seeds.offsets[session], seeds.offsets[session + 1]):
            item, share, newer = seeds.columns[seed], seeds.values[seed], seed - seeds.offsets[session]
            for link in range(links.offsets[item], links.offsets[item + 1]):
                at = slot[links.columns[link]]
                if at < 0:
                    continue
                linked_items[at] += 1
                linked_share[at] += share
                best_strength[at] = max(best_strength[at], links.values[link])
                previous_strength[at] += links.values[link] * (newer == 1)
                for view in range(views):
                    weight = np.uint32(narrow[link, view] << 16).view(np.float32)
                    count[at, view] += weight
                    rate[at, view] += weight * per_event[seed, view] * share
                    last_rate[at, view] += weight * per_event[seed, view] * (newer == 0)
                    previous_rate[at, view] += weight * per_event[seed, view] * (newer == 1)
        for at in range(chosen.offsets[session], chosen.offsets[session + 1]):
            slot[chosen.columns[at]] = -1
    return Pairs(rate, last_rate, previous_rate, count, linked_items, linked_share, best_strength, previous_strength)
