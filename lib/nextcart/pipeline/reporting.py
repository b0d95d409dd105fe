"""The stage that writes the report. It comes before publishing, so a model that is turned down has one too."""

from collections.abc import Callable
from functools import partial
from operator import call
from typing import Any

from pyspark.sql import functions as F

from nextcart.index.building import Facts
from nextcart.logs import split
from nextcart.logs.batch import one_batch
from nextcart.model.versions import REPORT
from nextcart.names import CATEGORY, ITEM, LATEST, TIME
from nextcart.pipeline.blending import blended_model
from nextcart.pipeline.preparing import FULL_INDEX, HISTORY_INDEX, descriptions_before
from nextcart.pipeline.run import Run
from nextcart.report import evidence
from nextcart.report.page import Evidence, render
from nextcart.spark.cluster import on_executors


def report(run: Run) -> Facts:
    (run.work / REPORT).delete()
    if not run.settings.report.enabled:
        (run.folder / REPORT).delete()  # It would be of another model.
        return {}
    model, full = blended_model(run, HISTORY_INDEX), blended_model(run, FULL_INDEX).index
    cuts = one_batch(run.cuts(split.REPORT))
    work: list[Callable[[], Any]] = [
        partial(evidence.item_map, full, run.settings.seed),
        *(partial(f, model, cuts) for f in (evidence.importance, evidence.examples)),
    ]
    points, importance, examples = on_executors(run.spark, call, work)
    lengths = {int(length): count for length, count in (run.work / "survey.json").read_json()["lengths"].items()}
    log = run.metrics(), run.activity, lengths, full["items"].open()["events"]
    page = render(Evidence(*log, examples, importance, points, _categories(run, points.get("items", []))))
    for folder in (run.work, run.folder):
        (folder / REPORT).write_bytes(page.encode())
    return {"file": str(run.folder / REPORT)}


def _categories(run: Run, items: list[int]) -> dict[int, str]:
    if (described := descriptions_before(run, LATEST)) is None:
        return {}
    known = described.where(F.col(ITEM).isin(items) & F.col(CATEGORY).isNotNull())
    return dict(known.groupBy(ITEM).agg(F.max_by(CATEGORY, F.coalesce(TIME, F.lit(LATEST)))).collect())
