"""The stages that read the log, split it and index it."""

from datetime import UTC, datetime

from pyspark.sql import functions as F

from nextcart.errors import InputError
from nextcart.index.building import PARTS, Facts, Part, Site
from nextcart.index.writing import write_table
from nextcart.logs.events import clean_events
from nextcart.logs.sessions import item_dictionary, numbered, session_table
from nextcart.logs.split import OWNER, PART, history, holdout, outline, plan_split
from nextcart.names import ACTIONS, SECOND
from nextcart.pipeline.run import Run
from nextcart.spark.cluster import Cluster

HISTORY_INDEX = "history-index"
"""Of the events before the cut-off. The rankers learn from this one, and are scored with it."""
FULL_INDEX = "full-index"
"""Of every event. This one is published."""
CUTS_PER_TASK = (2000, 50_000)


def ingest(run: Run) -> Facts:
    log = clean_events(run.raw_log(), run.settings.input)
    dictionary = item_dictionary(log.events).persist()
    try:
        items = dictionary.count()
        write_table(dictionary, run.work / "ids", items)
        run.write(session_table(numbered(log.events, dictionary), log.size), "sessions")
    finally:
        dictionary.unpersist()
    sessions, events = run.read("sessions").select(F.count("*"), F.sum(F.size(ACTIONS))).collect()[0]
    if events < log.size:
        log.set_aside["an exact twin"] = log.size - events
    facts = {"events": events, "sessions": sessions, "items": items, "actions_read": log.actions}
    return facts | {"set_aside": log.set_aside, "notes": log.notes}


def split(run: Run) -> Facts:
    sessions = run.read("sessions")
    plan = plan_split(outline(sessions), run.settings.split)
    cutoff = f"{datetime.fromtimestamp(plan.cutoff / SECOND, UTC):%Y-%m-%d %H:%M:%S} UTC"
    if history(sessions, plan.cutoff).isEmpty():
        raise InputError(
            f"No event is before the cut-off, {cutoff}, so there is no history to learn from.\n"
            + (
                "Choose a later split.cutoff."
                if run.settings.split.cutoff
                else "The log needs sessions that start at different times."
            )
        )
    tasks = Cluster.of(run.spark).partitions(
        min(run.settings.split.cuts, run.facts("ingest")["events"]), *CUTS_PER_TASK
    )
    run.write(holdout(sessions, plan, run.settings.seed).repartition(tasks, OWNER), "cuts")
    parts = dict(run.read("cuts").groupBy(PART).count().collect())
    return {"cutoff": cutoff, "cuts": sum(parts.values()), "parts": parts, "plan": plan._asdict()}


def index_history(part: Part, run: Run) -> Facts:
    sessions = history(run.read("sessions"), run.facts("split")["plan"]["cutoff"])
    return part.build(Site(sessions, run.facts("ingest")["items"], run.work / HISTORY_INDEX, run.settings))


def refit(run: Run) -> Facts:
    """Index the whole log, since the newest events say most about tomorrow."""
    site = Site(run.read("sessions"), run.facts("ingest")["items"], run.work / FULL_INDEX, run.settings)
    return {name: value for part in PARTS if part.enabled(run.settings) for name, value in part.build(site).items()}
