"""The windowed join for one bucket of items, an item at a time, without storing its pairs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nextcart.index.covisit.neighbours import PRIOR, UNIT, Counting, neighbour_rows
from nextcart.kernels import kernel
from nextcart.names import Action
from nextcart.settings.schema import View
from nextcart.settings.values import ActionWeights
from nextcart.sparse import Rows, locate, slots, top

# `length` is that of the whole session, and `opens` marks the first of its events that the bucket got.
EVENT = np.dtype([("time", "<i8"), ("item", "<i4"), ("length", "<u2"), ("action", "i1"), ("opens", "?")])
PAIRS_AT_ONCE = 1 << 20


class Weights(NamedTuple):
    """The views as tables. The last axis of each is the view, so that one short loop serves them all."""

    by_source: np.ndarray
    """By the item's action and its session's length."""
    by_neighbour: np.ndarray
    """By the neighbour's action, and its place in a window of `2 * span + 1` events."""
    within: np.ndarray
    gap_rate: np.ndarray
    half_life: np.ndarray
    once: np.ndarray
    vote: np.ndarray
    top: np.ndarray

    @classmethod
    def of(cls, views: list[View], longest: int) -> "Weights":
        def each(setting: str, absent: float = 0) -> np.ndarray:
            return np.array([getattr(view, setting) or absent for view in views], np.float64)

        def by_action(weights: list[ActionWeights]) -> np.ndarray:
            return np.array([[[view.get(action.word, 0.0) for view in weights]] for action in Action])

        span = max(view.span for view in views)
        steps, lengths = np.arange(-span, span + 1.0)[:, None], np.arange(longest + 1.0).clip(1)[:, None]
        wrong_way = np.array([{"both": 0, "forward": -1, "backward": 1}[view.direction] for view in views])
        reached = (abs(steps) <= each("span")) & (np.sign(steps) != wrong_way)
        return cls(
            by_action([view.from_ for view in views]) * lengths ** -each("length_decay"),
            by_action([view.to for view in views]) * (reached * abs(steps).clip(1) ** -each("distance_decay")),
            each("within"),
            1 / each("gap_scale", np.inf),
            each("half_life"),
            each("once"),
            each("vote"),
            each("top").astype(np.int64),
        )


class Scratch(NamedTuple):
    """One item's neighbours so far. `slot` gives a neighbour's row in the others."""

    slot: np.ndarray
    neighbours: np.ndarray
    sums: np.ndarray
    session_best: np.ndarray
    session: np.ndarray


def count_bucket(events: np.ndarray, bucket: int, buckets: int, counting: Counting) -> Iterator[pa.RecordBatch]:
    """The neighbour rows of the items whose number is `bucket` modulo `buckets`."""
    weights, width = Weights.of(counting.views, int(events["length"].max())), int(events["item"].max()) + 1
    starts, anchors, sessions = _anchors(events, bucket, buckets, width)
    rows = (width, len(counting.views))
    scratch = Scratch(
        slots(width), np.empty(width, np.int32), np.empty(rows), np.empty(rows), np.empty(width, np.int32)
    )
    step = max(1, PAIRS_AT_ONCE // int(weights.top.sum()))
    for first in range(0, len(starts) - 1, step):
        bounds = starts[first : first + step + 1]
        offsets, neighbours, strengths, sums = _count(events, bounds, anchors, sessions, weights, counting.end, scratch)
        found = Rows(offsets, neighbours, strengths)
        allowed = np.floor(np.ceil(np.sqrt(np.diff(bounds))) * counting.allowance).clip(max=width).astype(np.int64)
        links = top(found, allowed)
        items = (first + np.arange(links.size)) * buckets + bucket
        yield neighbour_rows(items, links, sums[locate(found, links, width)]).filter(np.diff(links.offsets) > 0)


@kernel
def _anchors(events: np.ndarray, bucket: int, buckets: int, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where each of the bucket's items occurs, and in which session: a counting sort."""
    starts = np.zeros(width // buckets + 3, np.int64)
    for event in events:
        starts[event["item"] // buckets + 2] += event["item"] % buckets == bucket
    starts = np.cumsum(starts)
    anchors, sessions = np.empty(starts[-1], np.int64), np.empty(starts[-1], np.int32)
    session = 0
    for at in range(len(events)):
        session += events[at]["opens"]
        if events[at]["item"] % buckets == bucket:
            row = events[at]["item"] // buckets + 1
            anchors[starts[row]], sessions[starts[row]] = at, session
            starts[row] += 1
    return starts[:-1], anchors, sessions


@kernel
def _count(
    events: np.ndarray,
    bounds: np.ndarray,
    anchors: np.ndarray,
    sessions: np.ndarray,
    weights: Weights,
    end: int,
    scratch: Scratch,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    most, views = (len(bounds) - 1) * weights.top.sum(), len(weights.top)
    offsets, neighbours = np.zeros(len(bounds), np.int64), np.empty(most, np.int32)
    strengths, sums = np.empty(most, np.float32), np.empty((most, views), np.float32)
    for row in range(len(bounds) - 1):
        own = slice(bounds[row], bounds[row + 1])
        found = _add_windows(events, anchors[own], sessions[own], weights, end, scratch)
        kept, scale = _tops(scratch.neighbours[:found], scratch.sums[:found], weights)
        filled = offsets[row]
        for slot in range(found):
            scratch.slot[scratch.neighbours[slot]] = -1
            if kept[slot]:
                strength = 0.0
                for view in range(views):
                    strength += scratch.sums[slot, view] * scale[view]
                    sums[filled, view] = scratch.sums[slot, view] / UNIT
                neighbours[filled], strengths[filled] = scratch.neighbours[slot], strength
                filled += 1
        offsets[row + 1] = filled
    return offsets, neighbours, strengths, sums


@kernel
def _add_windows(
    events: np.ndarray, anchors: np.ndarray, sessions: np.ndarray, weights: Weights, end: int, scratch: Scratch
) -> int:
    """Add up the windows around one item's events. Returns how many neighbours it has."""
    by_source, by_neighbour, within, gap_rate, half_life, once = weights[:6]
    slots, neighbours, sums, session_best, last_session = scratch
    span, views, longest_gap = by_neighbour.shape[1] // 2, len(within), within.max()
    source, found = np.empty(views), 0
    for number in range(len(anchors)):
        at, session = anchors[number], sessions[number]
        anchor = events[at]
        for view in range(views):
            source[view] = by_source[anchor["action"], anchor["length"], view]
            if half_life[view]:
                source[view] *= 0.5 ** (max(end - anchor["time"], 0) / half_life[view])
        first = at
        while at - first < span and not events[first]["opens"]:
            first -= 1
        for other in range(first, min(at + span + 1, len(events))):
            event = events[other]
            if other > at and event["opens"]:
                break
            gap = float(abs(event["time"] - anchor["time"]))
            if event["item"] == anchor["item"] or gap > longest_gap:
                continue
            slot = slots[event["item"]]
            if slot < 0:
                slot, found = found, found + 1
                slots[event["item"]], neighbours[slot], last_session[slot] = slot, event["item"], -1
                for view in range(views):
                    sums[slot, view] = session_best[slot, view] = 0.0
            again = 1.0 if last_session[slot] == session else 0.0
            last_session[slot] = session
            for view in range(views):
                weight = source[view] * by_neighbour[event["action"], other - at + span, view]
                weight = np.rint(weight / (1 + gap * gap_rate[view]) * UNIT) * (gap <= within[view])
                # A view that counts once adds only what a pair has over the session's best so far.
                counted = session_best[slot, view] * again * once[view]
                best = weight if weight > counted else counted
                session_best[slot, view] = best
                sums[slot, view] += best - counted
    return found


@kernel
def _tops(neighbours: np.ndarray, sums: np.ndarray, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
    """Which neighbours are in the top of any view, and what turns each view's sums into strength."""
    kept, scale = np.zeros(len(neighbours), np.bool_), np.empty(len(weights.top))
    keys, places = np.empty(len(neighbours), np.int64), np.empty(len(neighbours), np.int64)
    for view in range(len(scale)):
        total, count = 0.0, 0
        for slot in range(len(neighbours)):
            total += sums[slot, view]
            keys[count], places[count] = _key(np.float32(sums[slot, view]), neighbours[slot]), slot
            count += sums[slot, view] > 0
        scale[view] = weights.vote[view] / (total + PRIOR)
        spare = count - weights.top[view]
        least = _select(keys[:count].copy(), spare) if spare > 0 else 0
        for at in range(count):
            kept[places[at]] |= keys[at] >= least
    return kept, scale


@kernel
def _key(value: np.float32, neighbour: int) -> int:
    """An integer that orders by value, then by the lower neighbour."""
    return int(np.int64(np.float32(value).view(np.int32)) << 32 | (0x7FFFFFFF - neighbour))


@kernel
def _select(keys: np.ndarray, rank: int) -> int:
    """The key with `rank` keys below it: quickselect with no branch to mispredict. The keys all differ."""
    low, high = 0, len(keys) - 1
    while low < high:
        middle = (low + high) // 2
        pivot, keys[middle], below = keys[middle], keys[high], low
        for at in range(low, high):
            key = keys[at]
            keys[at], keys[below] = keys[below], key
            below += key < pivot
        keys[high], keys[below] = keys[below], pivot
        if below == rank:
            break
        low, high = (below + 1, high) if below < rank else (low, below - 1)
    return keys[rank]
