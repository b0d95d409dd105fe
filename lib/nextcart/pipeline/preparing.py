"""The stages that read the log, split it and index it."""

from datetime import UTC, datetime
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from nextcart.errors import InputError
from nextcart.index.building import PARTS, Facts, Part, Site
from nextcart.index.writing import write_table
from nextcart.logs.descriptions import descriptions_in, read_items
from nextcart.logs.events import clean_events
from nextcart.logs.sessions import item_dictionary, numbered, session_table
from nextcart.logs.split import OWNER, PART, history, holdout, outline, plan_split
from nextcart.names import ACTIONS, ITEM, LATEST, SECOND, TIME
from nextcart.pipeline.run import Run
from nextcart.spark.cluster import Cluster

HISTORY_INDEX = "history-index"
"""Of the events before the cut-off. The rankers learn from this one, and are scored with it."""
FULL_INDEX = "full-index"
"""Of every event. This one is published."""
CUTS_PER_TASK = (2000, 50_000)


def ingest(run: Run) -> Facts:
    log = clean_events(run.raw_log(), run.settings.input)
    listed = [read_items(run.spark, run.items, run.settings.input, log.events)] if run.items else []
    described = [frame for frame in (descriptions_in(log.events), *listed) if frame is not None]
    dictionary = item_dictionary(
        reduce(DataFrame.union, [frame.select(ITEM) for frame in (log.events, *listed)])
    ).persist()
    try:
        items = dictionary.count()
        write_table(dictionary, run.work / "ids", items)
        run.write(session_table(numbered(log.events, dictionary), log.size), "sessions")
        if described:
            run.write(numbered(reduce(DataFrame.unionByName, described), dictionary), "descriptions")
        else:
            (run.work / "descriptions").delete()
    finally:
        dictionary.unpersist()
    sessions, events = run.read("sessions").select(F.count("*"), F.sum(F.size(ACTIONS))).collect()[0]
    if events < log.size:
        log.set_aside["an exact twin"] = log.size - events
    facts = {"events": events, "sessions": sessions, "items": items, "actions_read": log.actions}
    return facts | {"set_aside": log.set_aside, "notes": log.notes}


def split(run: Run) -> Facts:
    sessions, settings = run.read("sessions"), run.settings.split
    plan = plan_split(outline(sessions), settings)
    cutoff = f"{datetime.fromtimestamp(plan.cutoff / SECOND, UTC):%Y-%m-%d %H:%M:%S} UTC"
    if history(sessions, plan.cutoff).isEmpty():
        cure = "Choose a later split.cutoff." if settings.cutoff else "Sessions must start at different times."
        raise InputError(f"No event is before the cut-off, {cutoff}, so there is no history to learn from.\n{cure}")
    tasks = Cluster.of(run.spark).partitions(min(settings.cuts, run.facts("ingest")["events"]), *CUTS_PER_TASK)
    run.write(holdout(sessions, plan, run.settings.seed).repartition(tasks, OWNER), "cuts")
    parts = {row[PART]: row["count"] for row in run.read("cuts").groupBy(PART).count().collect()}
    return {"cutoff": cutoff, "cuts": sum(parts.values()), "parts": parts, "plan": plan._asdict()}


def index_history(part: Part, run: Run) -> Facts:
    cutoff = run.facts("split")["plan"]["cutoff"]
    sessions, width = history(run.read("sessions"), cutoff), run.facts("ingest")["items"]
    return part.build(Site(sessions, _descriptions(run, cutoff), width, run.work / HISTORY_INDEX, run.settings))


def refit(run: Run) -> Facts:
    """Index the whole log, since the newest events say most about tomorrow."""
    sessions, width = run.read("sessions"), run.facts("ingest")["items"]
    site = Site(
        sessions, _descriptions(run, LATEST), width, run.work / FULL_INDEX, run.settings, run.work / HISTORY_INDEX
    )
    built = {part.stage: part.build(site) for part in PARTS if part.tables(run.settings)}
    return built["items"] | {"parts": built}


def _descriptions(run: Run, before: int) -> DataFrame | None:
    if not (run.work / "descriptions").exists():
        return None
    return run.read("descriptions").where(F.col(TIME).isNull() | (F.col(TIME) < before))
