"""Reading a log into the session table, and saying what is wrong with it."""

from functools import reduce
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from nextcart.errors import InputError
from nextcart.index.building import Facts
from nextcart.index.writing import write_table
from nextcart.logs.checks import Survey
from nextcart.logs.descriptions import descriptions_in, read_items
from nextcart.logs.sessions import BOT, REASON, events_of, item_dictionary, numbered, session_table
from nextcart.logs.source import LogSource
from nextcart.names import ACTION, ITEM, ITEM_ID, SESSION, TIME, USER, Action
from nextcart.pipeline.run import Run
from nextcart.settings.logs import Input
from nextcart.spark.session import job_settings

SET_ASIDE = "set-aside"


def check(source: LogSource, settings: Input) -> dict[str, Any]:
    """What `nextcart check` says. Its counts are of the events read, before repeats, strays and bots are set aside."""
    with job_settings(source.spark):
        log = source.read(settings)
        table = session_table(log.events, log.size, log.sieve).persist()
        try:
            survey = Survey.of(log, table)
            findings = survey.findings()
        finally:
            table.unpersist()
        return {
            "events": log.size,
            "sessions": survey.sessions() + survey.sessions(BOT),
            "items": log.events.select(ITEM).distinct().count(),
            "actions": log.actions,
            "period": [log.activity.date(0), log.activity.date(len(log.activity.covered) - 1)],
            "columns": log.columns,
            "sessions_cut_from_users": bool(log.sieve.gap),
            **_account(survey),
            "findings": [dict(zip(("kind", "count", "message", "examples"), each, strict=True)) for each in findings],
        }


def ingest(run: Run) -> Facts:
    log = run.source.read(run.settings.input)
    listed = [read_items(run.spark, run.items, run.settings.input, log.events)] if run.items else []
    run.clear_work()
    described = [frame for frame in (descriptions_in(log.events), *listed) if frame is not None]
    dictionary = item_dictionary(reduce(DataFrame.union, [rows.select(ITEM) for rows in (log.events, *listed)]))
    try:
        items = dictionary.persist().count()
        write_table(dictionary, run.work / "ids", items)
        run.write(session_table(numbered(log.events, dictionary), log.size, log.sieve), "sessions")
        if described:
            run.write(numbered(reduce(DataFrame.unionByName, described), dictionary), "descriptions")
        survey = Survey.of(log, run.read("sessions"))
        if survey.set_aside:
            run.write(_set_aside(survey, dictionary), SET_ASIDE)
    finally:
        dictionary.unpersist()
    if not survey.sessions():
        raise InputError(
            f"Every session has over {log.sieve.longest:,} events, as a bot's has. Is the session column right?\n"
            "Name it with --set input.columns.session=NAME, or raise input.bot_events."
        )
    (run.work / "survey.json").write_json({"activity": survey.activity.to_json(), "lengths": survey.lengths[None]})
    findings = survey.findings()
    return {
        "events": survey.events(),
        "sessions": survey.sessions(),
        "items": items,
        "actions_read": log.actions,
        "set_aside": survey.set_aside,
        "log": _account(survey) | {"has_users": USER in log.events.columns, "newest_event": survey.newest},
        "findings": [{"kind": each.kind, "count": each.number, "message": each.message} for each in findings],
        "notes": [each.message for each in findings],
    }


def _account(survey: Survey) -> dict[str, Any]:
    read = survey.log.size + sum(survey.log.set_aside.values())
    return {"rows_read": read, "rows_used": survey.events(), "rows_set_aside": sum(survey.set_aside.values())}


def _set_aside(survey: Survey, dictionary: DataFrame) -> DataFrame:
    """Every row that is not used, with its reason."""
    sifted = events_of(survey.table.where(F.col(REASON).isNotNull()), REASON).join(dictionary, ITEM, "inner")
    word = F.array(*(F.lit(action.plural) for action in Action))[F.col(ACTION)]
    fields = {REASON: F.col(REASON), SESSION: F.col(SESSION), ITEM: F.col(ITEM_ID), TIME: F.col(TIME), ACTION: word}
    rejected = survey.log.rejected if survey.log.set_aside else survey.log.rejected.limit(0)  # It would scan the log.
    sifted = sifted.select(*(value.cast("string").alias(name) for name, value in fields.items()))
    return rejected.unionByName(sifted, allowMissingColumns=True)
