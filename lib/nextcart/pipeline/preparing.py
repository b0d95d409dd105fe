"""The stages that split the log and index it."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from nextcart.errors import InputError
from nextcart.index.building import PARTS, Facts, Part, Site
from nextcart.logs.activity import spelled
from nextcart.logs.split import OWNER, PART, history, holdout, outline, plan_split
from nextcart.names import LATEST, TIME
from nextcart.pipeline.run import Run
from nextcart.spark.cluster import Cluster
from nextcart.storage import Location

HISTORY_INDEX = "history-index"
"""Of the events before the cut-off. The rankers learn from this one, and are scored with it."""
FULL_INDEX = "full-index"
"""Of every event. This one is published."""
CUTS_PER_TASK = (2000, 50_000)


def split(run: Run) -> Facts:
    sessions, settings = run.sessions, run.settings.split
    plan = plan_split(outline(sessions), settings)
    cutoff = spelled(plan.cutoff)
    if history(sessions, plan.cutoff).isEmpty():
        cure = "Choose a later split.cutoff." if settings.cutoff else "Sessions must start at different times."
        raise InputError(f"No event is before the cut-off, {cutoff}, so there is no history to learn from.\n{cure}")
    tasks = Cluster.of(run.spark).partitions(min(settings.cuts, run.facts("ingest")["events"]), *CUTS_PER_TASK)
    run.write(holdout(sessions, plan, run.settings.seed).repartition(tasks, OWNER), "cuts")
    parts = {row[PART]: row["count"] for row in run.read("cuts").groupBy(PART).count().collect()}
    return {"cutoff": cutoff, "cuts": sum(parts.values()), "parts": parts, "plan": plan._asdict()}


def index_history(part: Part, run: Run) -> Facts:
    cutoff = run.facts("split")["plan"]["cutoff"]
    sessions, width = history(run.sessions, cutoff), run.facts("ingest")["items"]
    return part.build(Site(sessions, descriptions_before(run, cutoff), width, run.work / HISTORY_INDEX, run.settings))


def refit(run: Run) -> Facts:
    """Index the whole log, since the newest events say most about tomorrow."""
    return index_all(run, FULL_INDEX, earlier=run.work / HISTORY_INDEX)


def index_all(run: Run, name: str, earlier: Location | None) -> Facts:
    width = run.facts("ingest")["items"]
    site = Site(run.sessions, descriptions_before(run, LATEST), width, run.work / name, run.settings, earlier)
    built = {part.stage: part.build(site) for part in PARTS if part.tables(run.settings)}
    return built["items"] | {"parts": built}


def descriptions_before(run: Run, before: int) -> DataFrame | None:
    if not (run.work / "descriptions").exists():
        return None
    return run.read("descriptions").where(F.col(TIME).isNull() | (F.col(TIME) < before))
