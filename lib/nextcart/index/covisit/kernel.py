"""The windowed join for one bucket of items, an item at a time, without storing its pairs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nextcart.index.covisit.neighbours import PRIOR, UNIT, Counting, neighbour_rows
from nextcart.kernels import inner_kernel, kernel
from nextcart.names import Action
from nextcart.settings.values import ActionWeights
from nextcart.sparse import Rows, locate, slots, top

# `length` is that of the whole session, and `opens` marks the first of its events that the bucket got.
EVENT = np.dtype([("time", "<i8"), ("item", "<i4"), ("length", "<u2"), ("action", "i1"), ("opens", "?")])
# A neighbour in one event's window. `kind` is its column in `by_neighbour`.
SIGHTING = np.dtype([("gap", "<f8"), ("slot", "<u4"), ("kind", "<u4")])
PAIRS_AT_ONCE = 1 << 20


class Weights(NamedTuple):
    """The views as tables."""

    by_source: np.ndarray
    """By the item's action, its session's length, and the view."""
    by_neighbour: np.ndarray
    """By the view, and then the neighbour's action together with its place in a window of `2 * span + 1` events."""
    within: np.ndarray
    gap_rate: np.ndarray
    half_life: np.ndarray
    newest_weight: np.ndarray
    once: np.ndarray
    vote: np.ndarray
    top: np.ndarray
    end: int
    period: int

    @classmethod
    def of(cls, counting: Counting, longest: int) -> "Weights":
        views = counting.views

        def each(setting: str, absent: float = 0) -> np.ndarray:
            return np.array([getattr(view, setting) or absent for view in views], np.float64)

        def by_action(weights: list[ActionWeights]) -> np.ndarray:
            return np.array([[[view.get(action.word, 0.0) for view in weights]] for action in Action])

        span = counting.span
        steps, lengths = np.arange(-span, span + 1.0)[:, None], np.arange(longest + 1.0).clip(1)[:, None]
        wrong_way = np.array([{"both": 0, "forward": -1, "backward": 1}[view.direction] for view in views])
        reached = (abs(steps) <= each("span")) & (np.sign(steps) != wrong_way)
        by_neighbour = by_action([view.to for view in views]) * (
            reached * abs(steps).clip(1) ** -each("distance_decay")
        )
        return cls(
            by_action([view.from_ for view in views]) * lengths ** -each("length_decay"),
            by_neighbour.reshape(-1, len(views)).T.copy(),
            each("within"),
            1 / each("gap_scale", np.inf),
            each("half_life"),
            each("newest_weight"),
            each("once"),
            each("vote"),
            each("top").astype(np.int64),
            counting.end,
            counting.period,
        )


class Scratch(NamedTuple):
    """One item's neighbours so far. `slot` gives a neighbour's row in the others."""

    slot: np.ndarray
    neighbours: np.ndarray
    sums: np.ndarray
    session_best: np.ndarray
    """The heaviest pair's weight, under its session's number in the high bits. A later session's is always larger."""
    window: np.ndarray


def count_bucket(events: np.ndarray, bucket: int, buckets: int, counting: Counting) -> Iterator[pa.RecordBatch]:
    """The neighbour rows of the items whose number is `bucket` modulo `buckets`."""
    weights, width = Weights.of(counting, int(events["length"].max())), int(events["item"].max()) + 1
    starts, anchors, sessions = _anchors(events, bucket, buckets, width)
    sums, session_best = np.zeros((2, width, len(counting.views)), np.int64)
    window = np.empty(2 * counting.span + 1, SIGHTING)
    scratch = Scratch(slots(width), np.empty(width, np.int32), sums, session_best, window)
    step = max(1, PAIRS_AT_ONCE // int(weights.top.sum()))
    for first in range(0, len(starts) - 1, step):
        bounds = starts[first : first + step + 1]
        offsets, neighbours, strengths, sums = _count(events, bounds, anchors, sessions, weights, scratch)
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
    anchors, sessions = np.empty(starts[-1], np.uint32), np.empty(starts[-1], np.int32)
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
    scratch: Scratch,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    most, views = (len(bounds) - 1) * weights.top.sum(), len(weights.top)
    offsets, neighbours = np.zeros(len(bounds), np.int64), np.empty(most, np.int32)
    strengths, sums = np.empty(most, np.float32), np.empty((most, views), np.float32)
    for row in range(len(bounds) - 1):
        own = slice(bounds[row], bounds[row + 1])
        found = _add_windows(events, anchors[own], sessions[own], weights, scratch)
        kept, scale = _tops(scratch, found, weights)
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
        scratch.sums[:found] = scratch.session_best[:found] = 0
        offsets[row + 1] = filled
    return offsets, neighbours, strengths, sums


@kernel
def _add_windows(
    events: np.ndarray, anchors: np.ndarray, sessions: np.ndarray, weights: Weights, scratch: Scratch
) -> int:
    """Add up the windows around one item's events. Returns how many neighbours it has."""
    slots, neighbours, window = scratch.slot, scratch.neighbours, scratch.window
    span, longest_gap, found = len(window) // 2, weights.within.max(), 0
    for number in range(len(anchors)):
        at, size = int(np.int64(anchors[number])), 0
        anchor, first = events[at], at
        while at - first < span and not events[first]["opens"]:
            first -= 1
        for other in range(first, min(at + span + 1, len(events))):
            event = events[np.uint64(other)]
            if other > at and event["opens"]:
                break
            gap, item = float(abs(event["time"] - anchor["time"])), np.uint32(event["item"])
            new, sighting = slots[item] < 0, window[np.uint64(size)]
            if item == anchor["item"] or gap > longest_gap:
                continue
            slot = np.uint32(found if new else slots[item])
            slots[item], neighbours[slot] = slot, item
            sighting["slot"], sighting["gap"] = slot, gap
            sighting["kind"] = event["action"] * len(window) + other - at + span
            found, size = found + new, size + 1
        _add_window(anchor, sessions[number], size, weights, scratch)
    return found


@inner_kernel
def _add_window(anchor: np.void, session: int, size: int, weights: Weights, scratch: Scratch) -> None:
    """A view at a time, so that each pays only for the settings that it uses."""
    sums, session_best, window = scratch.sums, scratch.session_best, scratch.window
    age, stamp = max(weights.end - anchor["time"], 0), np.int64(session) << 32
    for view in range(len(weights.top)):
        source = weights.by_source[anchor["action"], anchor["length"], view]
        if not source:
            continue
        if weights.half_life[view]:
            source *= np.exp2(-age / weights.half_life[view])
        source *= 1 + (weights.newest_weight[view] - 1) * max(1 - age / weights.period, 0)
        within, gap_rate, once = weights.within[view], weights.gap_rate[view], weights.once[view]
        for at in range(size):
            slot, gap = window[at]["slot"], window[at]["gap"]
            weight = source * weights.by_neighbour[view, window[at]["kind"]]
            if gap_rate:
                weight /= 1 + gap * gap_rate
            units = np.int64(np.rint(weight * UNIT)) * (gap <= within)
            if once:  # It adds only what a pair has over the session's best so far.
                counted = max(session_best[slot, view], stamp)
                session_best[slot, view] = max(counted, stamp + units)
                units = session_best[slot, view] - counted
            sums[slot, view] += units


@kernel
def _tops(scratch: Scratch, found: int, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
    """Which neighbours are in the top of any view, and what turns each view's sums into strength."""
    neighbours, sums, tops = scratch.neighbours, scratch.sums, weights.top
    room, totals = 4 * tops.max(), np.zeros(len(tops))
    # Each view has a pile of its best so far, and a bar that rises whenever the pile is full and is thinned.
    piles, sizes = np.empty((len(tops), room), np.int64), np.zeros(len(tops), np.int64)
    bars = np.full(len(tops), _key(0.0, 0))
    for slot in range(found):
        for view in range(len(tops)):
            totals[view] += sums[slot, view]
            key = _key(sums[slot, view], neighbours[slot])
            piles[view, sizes[view]] = key
            sizes[view] += key > bars[view]
            if sizes[view] == room:
                bars[view], sizes[view] = _largest_first(piles[view], tops[view]), tops[view]
    kept = np.zeros(found, np.bool_)
    for view in range(len(tops)):
        if sizes[view] > tops[view]:
            _largest_first(piles[view, : sizes[view]], tops[view])
        for key in piles[view, : min(sizes[view], tops[view])]:
            kept[scratch.slot[0x7FFFFFFF - (key & 0x7FFFFFFF)]] = True
    return kept, weights.vote / (totals + PRIOR)


@kernel
def _key(value: float, neighbour: int) -> int:
    """An integer that orders by value, then by the lower neighbour."""
    return int(np.int64(np.float32(value).view(np.int32)) << 32 | (0x7FFFFFFF - neighbour))


@kernel
def _largest_first(keys: np.ndarray, count: int) -> int:
    """Move the `count` largest keys to the front, and return the least of them: quickselect with no branch."""
    low, high = 0, len(keys) - 1
    while low < high:
        middle = (low + high) // 2
        pivot, keys[middle], above = keys[middle], keys[high], low
        for at in range(low, high):
            key = keys[at]
            keys[at], keys[above] = keys[above], key
            above += key > pivot
        keys[high], keys[above] = keys[above], pivot
        if above == count - 1:
            break
        low, high = (above + 1, high) if above < count - 1 else (low, above - 1)
    return keys[count - 1]
