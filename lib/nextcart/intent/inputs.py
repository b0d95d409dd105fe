"""The intent models' inputs: a row for each event, made of that event and those before it."""

from typing import NamedTuple

import numpy as np

from nextcart.intent.knowledge import STATISTICS, Knowledge
from nextcart.kernels import kernel
from nextcart.logs.batch import Sessions
from nextcart.names import SECOND, Action

MOST_GROUPS = 24  # Categories and brands with a column of their own. The rest share one.
CART = int(Action.CART)
FACTS = len(STATISTICS) + 1  # And the price.
_PLAIN = [
    *("is_cart", "has_cart", "is_first", "same_item", "events", "carts", "items", "carted_items", "categories"),
    *("visits_to_item", "repeat_share", "steps_since_cart", "gap", "longest_gap", "seconds", "seconds_per_event"),
    "price_missing",
]
STEP = np.dtype(
    [(name, np.float32) for name in _PLAIN]
    + [(name, np.float32, FACTS) for name in ("own", "mean", "highest", "lowest")]
)
"""Counts and times are logarithms. The last four are of the items' facts: this event's, and over those so far."""


def steps_of(sessions: Sessions, known: Knowledge) -> np.ndarray:
    """`known` has a row for each event."""
    steps = np.zeros(len(sessions.items), STEP)
    _describe(sessions, known, steps)
    return steps.view(np.float32).reshape(len(steps), STEP.itemsize // 4)


def crossed(inputs: np.ndarray) -> np.ndarray:
    """For a linear model: with the plain inputs times `has_cart`, and the items' facts times `events`."""
    plain, facts = inputs[:, : len(_PLAIN)], inputs[:, len(_PLAIN) : STEP.itemsize // 4]
    return np.hstack(
        [inputs, plain * inputs[:, _PLAIN.index("has_cart"), None], facts * inputs[:, _PLAIN.index("events"), None]]
    )


class Encoding(NamedTuple):
    """Min-max scaling, and the widths of the one-hot columns, whose first stands for a missing value."""

    lowest: np.ndarray
    spans: np.ndarray
    categories: int
    brands: int

    @classmethod
    def fitted(cls, steps: np.ndarray, known: Knowledge) -> "Encoding":
        widths = (min(int(numbers.max()), MOST_GROUPS + 1) + 1 for numbers in (known.categories, known.brands))
        return cls(steps.min(axis=0), np.ptp(steps, axis=0), *widths)

    def inputs(self, steps: np.ndarray, known: Knowledge) -> np.ndarray:
        return _encoded(self, steps, known)


@kernel
def _encoded(encoding: Encoding, steps: np.ndarray, known: Knowledge) -> np.ndarray:
    scaled = len(encoding.spans)
    rows = np.zeros((len(steps), scaled + encoding.categories + encoding.brands), np.float32)
    for row in range(len(rows)):
        for at in range(scaled):
            if encoding.spans[at]:
                rows[row, at] = min(max((steps[row, at] - encoding.lowest[at]) / encoding.spans[at], 0), 1)
        rows[row, scaled + min(known.categories[row], encoding.categories - 1)] = 1
        rows[row, scaled + encoding.categories + min(known.brands[row], encoding.brands - 1)] = 1
    return rows


@kernel
def _describe(sessions: Sessions, known: Knowledge, steps: np.ndarray) -> None:
    for session in range(len(sessions.offsets) - 1):
        first = sessions.offsets[session]
        carts = items = carted = categories = longest = 0
        last_cart = first - 1
        for at in range(first, sessions.offsets[session + 1]):
            visits, carted_before, category_seen = _earlier(sessions, known, first, at)
            step, events, is_cart = steps[at], at - first + 1, sessions.actions[at] == CART
            gap = sessions.times[at] - sessions.times[max(first, at - 1)]
            seconds = (sessions.times[at] - sessions.times[first]) / SECOND
            carts, items, carted = carts + is_cart, items + (visits == 0), carted + (is_cart and not carted_before)
            categories, longest = categories + (not category_seen), max(longest, gap)
            last_cart = at if is_cart else last_cart

            step["is_cart"], step["has_cart"], step["is_first"] = is_cart, carts > 0, at == first
            step["same_item"] = at > first and 0 <= sessions.items[at] == sessions.items[at - 1]
            step["events"], step["carts"], step["items"] = np.log(events), np.log1p(carts), np.log(items)
            step["carted_items"], step["categories"] = np.log1p(carted), np.log(categories)
            step["visits_to_item"], step["repeat_share"] = np.log1p(visits), 1 - items / events
            step["steps_since_cart"] = np.log1p(at - last_cart) * (carts > 0)
            step["gap"], step["longest_gap"] = np.log1p(gap / SECOND), np.log1p(longest / SECOND)
            step["seconds"], step["seconds_per_event"] = np.log1p(seconds), np.log1p(seconds / events)
            step["price_missing"] = np.isnan(known.prices[at])
            step["own"][:-1] = known.statistics[at]
            step["own"][-1] = 0 if step["price_missing"] else np.log1p(known.prices[at])
            for fact in range(FACTS):
                own, before = step["own"][fact], steps[at - 1] if at > first else step
                step["mean"][fact] = before["mean"][fact] + (own - before["mean"][fact]) / events
                step["highest"][fact] = max(own, before["highest"][fact]) if at > first else own
                step["lowest"][fact] = min(own, before["lowest"][fact]) if at > first else own


@kernel
def _earlier(sessions: Sessions, known: Knowledge, first: int, at: int) -> tuple[int, bool, bool]:
    """How often the event's item came before, whether it was carted, and whether its category came before."""
    visits, carted, category_seen = 0, False, False
    for other in range(first, at):
        same = 0 <= sessions.items[at] == sessions.items[other]  # Unknown items all have the number -1.
        visits += same
        carted |= same and sessions.actions[other] == CART
        category_seen |= known.categories[other] == known.categories[at]
    return visits, carted, category_seen
