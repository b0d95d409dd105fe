"""The report's figures, as Plotly takes them."""

import html
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nextcart.evaluation.curves import TREES_PER_POINT
from nextcart.logs.activity import Activity
from nextcart.names import Action

Figure = dict[str, Any]
Facts = Mapping[str, Any]

COLOURS = ["#2563a8", "#e08a2e", "#2f9e77", "#b5485d", "#7d5fb2", "#8a6b45", "#d06fb0", "#4fb0c6", "#9aa52c"]
GREY = "#aab1b9"
WAYS = {"popular": "Popular list", "first_stage": "First stage", "blend": "The model"}
SOURCES = {
    "revisit": "seen in this session",
    "covisit": "often seen with its items",
    "second_hop": "two steps from its items",
    "catalogue": "popular in the category",
    "new_items": "new in the category",
    "similar_sessions": "seen in similar sessions",
}
WAY_COLOURS = {"popular": GREY, "first_stage": COLOURS[1], "blend": COLOURS[0]}


def source_name(source: str) -> str:
    return SOURCES.get(source, source)


def recall(scores: Facts) -> Figure:
    keys = [key for key in ("total", *(action.plural for action in Action)) if key in scores["blend"]]
    traces = []
    for way in WAYS:
        low, middle, high = (np.array([scores[way][key + end] for key in keys]) for end in ("_low", "", "_high"))
        errors = {"array": (high - middle).tolist(), "arrayminus": (middle - low).tolist(), "color": "#39424c"}
        traces.append(_way(way, keys, middle.tolist()) | {"error_y": errors})
    return _figure(traces, y="recall@20", percent=True)


def recall_by(slices: Sequence[Facts], x: str = "") -> Figure:
    groups = [each["group"] for each in slices]
    traces = [_way(way, groups, [each[way] for each in slices]) for way in WAYS]
    return _figure(traces, x, "recall@20", percent=True, xaxis={"type": "category"})


def funnel(activity: Activity) -> Figure:
    counts = activity.counts.sum(axis=0).tolist()
    trace = {"type": "funnel", "y": [a.plural for a in Action], "x": counts, "marker": {"color": COLOURS[:3]}}
    return _figure([trace | {"texttemplate": "%{value:,} (%{percentInitial:.1%})"}])


def events_per_day(activity: Activity) -> Figure:
    days = [activity.date(day) for day in range(len(activity.covered))]
    bars = [{"type": "bar", "name": a.plural, "x": days, "y": activity.counts[:, a].tolist()} for a in Action]
    return _figure([bar for bar in bars if any(bar["y"])], y="events", barmode="stack")


def histogram(sizes: np.ndarray, counts: np.ndarray, noun: str) -> Figure:
    """In bins that double."""
    totals = np.bincount(np.log2(sizes).astype(int), counts)
    bins = ["1", *(f"{2**at:,}+" for at in range(1, len(totals)))]
    return _figure([{"type": "bar", "x": bins, "y": totals.tolist()}], "events", noun, xaxis={"type": "category"})


def bars(values: Mapping[str, float], x: str, percent: bool = False) -> Figure:
    """Across the page, the first at the bottom."""
    trace = {"type": "bar", "orientation": "h", "y": list(values), "x": list(values.values())}
    return _figure([trace], x, xaxis={"tickformat": ".0%"} if percent else {}, height=max(280, 80 + 20 * len(values)))


def blend_weights(weights: Mapping[str, Mapping[str, float]]) -> Figure:
    members = next(iter(weights.values()))
    traces = [
        {"type": "bar", "name": m, "x": list(weights), "y": [each[m] for each in weights.values()]} for m in members
    ]
    return _figure(traces, y="weight", percent=True, barmode="stack", showlegend=True)


def training_curves(curves: Mapping[str, list[float]], of_trees: bool) -> Figure:
    step, x, y = (TREES_PER_POINT, "trees", "validation NDCG") if of_trees else (1, "epoch", "loss")
    traces = [_line(name, list(range(step, step * len(curve) + 1, step)), curve) for name, curve in curves.items()]
    return _figure(traces, x, y, showlegend=True)


def item_map(points: Mapping[str, list[Any]], groups: list[str | None]) -> Figure:
    common = [group for group, _ in Counter(filter(None, groups)).most_common(len(COLOURS))]
    shown, sizes = np.array([group if group in common else "" for group in groups]), np.sqrt(points["events"])
    traces = []
    for group, colour in {"": GREY, **dict(zip(common, COLOURS, strict=False))}.items():
        at = np.flatnonzero(shown == group)
        trace = {"type": "scatter", "mode": "markers", "name": _text(group or "other"), "hoverinfo": "text"}
        trace |= {axis: np.take(points[axis], at).tolist() for axis in "xy"}
        texts = [
            f"{_text(points['names'][i])}<br>{_text(groups[i] or '')}<br>{points['events'][i]:,} events" for i in at
        ]
        marker = {"color": colour, "size": (6 + 14 * sizes[at] / sizes.max()).round(1).tolist(), "opacity": 0.8}
        traces.append(trace | {"text": texts, "marker": marker})
    return _figure(traces, height=520, xaxis={"visible": False}, yaxis={"visible": False}, showlegend=bool(common))


def intent_curves(intent: Facts) -> dict[str, Figure]:
    grid, rate = np.linspace(0, 1, len(intent["roc_curve"])).tolist(), intent["buy_rate"]
    predicted, observed = ([each[key] for each in intent["calibration"]] for key in ("predicted", "observed"))

    def against(x: list[float], y: list[float], guide: tuple[list[float], list[float]], *titles: str) -> Figure:
        traces = [_line("", *guide) | {"line": {"color": GREY, "dash": "dot"}, "hoverinfo": "skip"}]
        traces.append(_line("", x, y) | {"line": {"color": COLOURS[0]}})
        return _figure(traces, titles[0], titles[1], percent=True, showlegend=False, xaxis={"tickformat": ".0%"})

    top = [0, max(predicted + observed)]
    return {
        "roc": against(grid, intent["roc_curve"], ([0, 1], [0, 1]), "others flagged", "buyers flagged"),
        "precision": against(
            grid[1:], intent["precision_curve"][1:], ([0, 1], [rate] * 2), "buyers flagged", "flagged who buy"
        ),
        "calibration": against(predicted, observed, (top, top), "predicted", "bought"),
    }


def demand_backtest(demand: Facts) -> Figure:
    colours = {"actual": "#1c242c", "forecast": COLOURS[0], "last_week": COLOURS[1], "last_four_weeks": GREY}
    days = np.array(demand["days"], "datetime64[D]")
    every, traces = np.arange(days[0], days[-1] + 1).astype(str).tolist(), []
    for name, colour in colours.items():
        totals = dict(zip(demand["days"], demand["totals"][name], strict=True))
        line = _line(
            name.replace("_", " "), every, list(map(totals.get, every))
        )  # It breaks where a week is incomplete.
        traces.append(line | {"line": {"color": colour}, "mode": "lines+markers", "marker": {"size": 4}})
    return _figure(traces, "the week from", "orders", yaxis={"rangemode": "tozero"})


def _way(way: str, x: list[str], y: list[float]) -> Figure:
    return {"type": "bar", "name": WAYS[way], "x": x, "y": y, "marker": {"color": WAY_COLOURS[way]}}


def _line(name: str, x: Sequence[Any], y: Sequence[float | None]) -> Figure:
    return {"type": "scatter", "mode": "lines" if len(x) > 12 else "lines+markers", "name": name, "x": x, "y": y}


def _figure(traces: list[Figure], x: str = "", y: str = "", percent: bool = False, **layout: Any) -> Figure:
    axis = {"automargin": True, "gridcolor": "#e9ecef", "zeroline": False, "ticks": "outside", "tickcolor": "white"}
    axes = {
        "xaxis": axis | {"title": {"text": x}} | layout.pop("xaxis", {}),
        "yaxis": axis | {"title": {"text": y}, "tickformat": ".0%" if percent else ""} | layout.pop("yaxis", {}),
    }
    look = {
        "height": 300,
        "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
        "colorway": COLOURS,
        "font": {"family": "system-ui, sans-serif", "color": "#39424c"},
        "legend": {"orientation": "h", "yanchor": "bottom", "y": 1.02, "traceorder": "normal"},
    }
    return {"data": traces, "layout": look | axes | layout}


def _text(value: object) -> str:
    """Plotly reads tags in its labels."""
    return html.escape(str(value)[:80], quote=False)
