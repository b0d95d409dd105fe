"""The report as one HTML file that needs no network."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jinja2
import numpy as np
from plotly.offline import get_plotlyjs

from nextcart.home import PACKAGE
from nextcart.logs.activity import Activity
from nextcart.report import charts
from nextcart.report.charts import Facts, Figure

WIDE_INTERVAL = 0.1
LOW_CEILING = 0.5


class Evidence(NamedTuple):
    metrics: Facts
    activity: Activity
    session_lengths: dict[int, int]
    item_events: np.ndarray
    examples: list[dict[str, Any]]
    importance: dict[str, float]
    points: dict[str, list[Any]]
    categories: dict[int, str]
    """Of the items among the points."""


def render(evidence: Evidence) -> str:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"count": "{:,}".format, "percent": "{:.1%}".format, "words": lambda n: n.replace("_", " ")}
    environment.filters["source"] = charts.source_name
    template = environment.from_string((PACKAGE / "conf" / "report.html").read_text(encoding="utf-8"))
    period = [evidence.activity.date(day) for day in (0, len(evidence.activity.covered) - 1)]
    return template.render(
        **evidence.metrics,
        examples=evidence.examples,
        period=period,
        ways=charts.WAYS,
        coloured_by="category" if evidence.categories else "community" if evidence.points.get("communities") else "",
        advice=list(advice(evidence.metrics)),
        figures=dict(_figures(evidence)),
        plotly=get_plotlyjs(),
    )


def advice(metrics: Facts) -> Iterator[str]:
    """What to look at, for each way in which this model is weak."""
    blend, popular, first = (metrics["recall"][way] for way in ("blend", "popular", "first_stage"))
    if "total" not in blend:
        yield "The log's newest sessions were too few to score the model on. Train on a longer log."
        return
    if blend["total_low"] <= popular["total_high"]:
        yield "The model is not clearly better than the popular list. See how nextcart check reads the log."
    if blend["total_high"] - blend["total_low"] > WIDE_INTERVAL:
        yield "The intervals are wide, because few sessions were held out. A longer log will say more."
    if blend["total"] < first["total"]:
        yield "The rankers did not improve on the first stage. Give them more sessions, or try nextcart tune."
    if metrics["recall"]["ceiling"]["total"] < LOW_CEILING:
        yield (
            "Most of what shoppers chose next was not among the candidates. If the range changes quickly, refresh the "
            "model daily, and describe new items with --items."
        )


def _figures(evidence: Evidence) -> Iterator[tuple[str, Figure]]:
    metrics, lengths, stages = evidence.metrics, evidence.session_lengths, evidence.metrics["stages"]
    yield "funnel", charts.funnel(evidence.activity)
    yield "days", charts.events_per_day(evidence.activity)
    yield "sessions", charts.histogram(np.array([*lengths]), np.array([*lengths.values()]), "sessions")
    yield (
        "items",
        charts.histogram(*np.unique(evidence.item_events[evidence.item_events > 0], return_counts=True), "items"),
    )
    yield "weights", charts.blend_weights(metrics["weights"])
    yield "stages", charts.bars({name: stages[name]["seconds"] for name in reversed(stages)}, "seconds")
    if "total" in metrics["recall"]["blend"]:
        yield "recall", charts.recall(metrics["recall"])
        yield "lengths", charts.recall_by(metrics["recall_by_length"], "events so far")
        yield "novelty", charts.recall_by(metrics["recall_by_novelty"])
        shares = sorted(metrics["share_of_hits"].items(), key=lambda entry: entry[1])
        yield "sources", charts.bars({charts.source_name(name): share for name, share in shares}, "share of hits", True)
    if evidence.importance:
        yield "importance", charts.bars(evidence.importance, "mean change in score")
    for stage in ("rankers", "networks"):
        if curves := stages.get(stage, {}).get("curves"):
            yield stage, charts.training_curves(curves, of_trees=stage == "rankers")
    if points := evidence.points:
        groups = [evidence.categories.get(item) for item in points["items"]]
        if not evidence.categories and points["communities"]:
            groups = [f"community {number}" if number else None for number in points["communities"]]
        yield "map", charts.item_map(points, groups)
    if "intent" in metrics:
        yield from charts.intent_curves(metrics["intent"]).items()
    if metrics.get("demand", {}).get("weeks"):
        yield "demand", charts.demand_backtest(metrics["demand"])
