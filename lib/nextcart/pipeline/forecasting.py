"""The stages that learn purchase intent and demand. Neither depends on the index or the rankers."""

from functools import partial

import numpy as np
from pyspark.sql import functions as F
from threadpoolctl import threadpool_limits

from nextcart.demand.backtest import Past
from nextcart.demand.counting import daily_counts, item_rates, open_orders
from nextcart.demand.forecast import OPEN, RATES, WEEK, day_weights
from nextcart.errors import InputError
from nextcart.index.building import Facts
from nextcart.index.learned.task import write_learnt
from nextcart.index.tables import StoredTable
from nextcart.index.writing import write_table
from nextcart.intent.learning import Course, TooFewError
from nextcart.intent.sampling import CHANGES, SAMPLED, changes, read_sample, sampled
from nextcart.names import ITEM, Action
from nextcart.pipeline.run import Run
from nextcart.settings.schema import Settings
from nextcart.spark.cluster import Cluster, on_executor
from nextcart.spark.torch import distribute
from nextcart.storage import Location

DEMAND_DAYS = 120
NO_ORDERS = "The log has no orders."


def intent_model(run: Run) -> Facts:
    settings, log = run.settings.intent, run.facts("ingest")
    if not settings.enabled or not log["actions_read"]["orders"]:
        return _absent("intent", NO_ORDERS if settings.enabled else "intent.enabled is false.")
    if settings.split == "user" and not log["log"]["has_users"]:
        raise InputError("intent.split is user, and the log has no users. Name them with --set input.columns.user=NAME")
    run.write(sampled(run.sessions, settings.max_events, log["events"]), SAMPLED)
    (run.work / CHANGES).delete()
    if run.settings.catalogue.enabled and (run.work / "descriptions").exists():
        run.write(changes(run.read("descriptions")), CHANGES)
    threads = Cluster.of(run.spark).cores_per_executor
    learn = partial(_learn_intent, run.work, log["items"], run.settings, threads)
    return distribute(run.spark, learn, threads) if settings.networks else on_executor(run.spark, learn)


def demand_model(run: Run) -> Facts:
    activity, log = run.activity.newest(DEMAND_DAYS), run.facts("ingest")
    if not run.settings.demand.enabled or not activity.counts[:, Action.ORDER].any():
        return _absent("demand", NO_ORDERS if run.settings.demand.enabled else "demand.enabled is false.")
    days, width = len(activity.covered), log["items"]
    past = Past(daily_counts(run.sessions, width, activity.first_day, days), activity.counts.sum(1), activity.covered)

    rates = item_rates(run.sessions, width, activity.first_day, day_weights(past.exposure(days)))
    rows = rates.withColumn(OPEN, F.lit(0.0))
    if "absent" not in run.facts("intent_model"):
        since = log["log"]["newest_event"] - run.settings.input.session_gap
        under_way = open_orders(run.sessions, StoredTable.at(run.work / "intent"), since)
        rows = rows.unionByName(under_way, allowMissingColumns=True).fillna(0)
    table = rows.groupBy(ITEM).agg(*(F.sum(name).cast("float").alias(name) for name in (*RATES, OPEN)))
    coming = np.roll(past.rhythm(days), -(days % WEEK)).tolist()
    write_table(table, run.work / "demand", width, forecaster=past.forecaster(days), rhythm=coming)

    backtest = past.backtest()
    backtest["days"] = [activity.date(day) for day in backtest.get("days", [])]
    return {"weeks_tested": backtest["weeks"], "metrics": {"demand": backtest}}


def _learn_intent(work: Location, width: int, settings: Settings, threads: int) -> Facts:
    try:
        with threadpool_limits(threads):
            course = Course(read_sample(work), settings.intent, settings.seed, threads)
            scorecard = course.scorecard()
            write_learnt(course.table(width), work / "intent")
    except TooFewError as why:
        return _absent("intent", str(why))
    return {name: round(float(scorecard[name]), 4) for name in ("roc_auc", "pr_auc")} | {
        "metrics": {"intent": scorecard}
    }


def _absent(name: str, why: str) -> Facts:
    return {"absent": {name: why}, "notes": [f"There is no {name} model. {why}"]}
