"""The batch jobs: a log of sessions in, a file of lists or of probabilities out."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession

from nextcart.candidates.shortlist import in_batches
from nextcart.errors import InputError
from nextcart.index.ids import ItemIds
from nextcart.intent.predictor import Intent
from nextcart.lists import LISTS, list_lines
from nextcart.logs.batch import Sessions
from nextcart.logs.checks import unused_rows
from nextcart.logs.events import Log
from nextcart.logs.sessions import Sieve, session_table, used
from nextcart.logs.source import LogSource
from nextcart.model.folder import StoredModel
from nextcart.model.policy import Policy
from nextcart.model.scorer import Scorer
from nextcart.names import SESSION
from nextcart.outputs import MODEL, Output, csv_lines, is_csv
from nextcart.progress import console, stage_line
from nextcart.settings.logs import Input
from nextcart.settings.schema import Settings
from nextcart.spark.cluster import refuse_unshared
from nextcart.spark.session import job_settings, locate
from nextcart.sparse import offsets_of
from nextcart.storage import Location

Batches = Iterable[pa.RecordBatch]
PROBABILITIES = Output("probabilities", [SESSION, "probability", MODEL], [SESSION, "probability", MODEL])


class Job(NamedTuple):
    name: str
    output: Output
    types: list[str]
    """Of the columns after the session."""
    rows: Callable[[bool, Batches], Iterator[pa.RecordBatch]]
    """From batches of a session table with the shop's own ids, as lines of CSV or not."""


def write_lists(spark: SparkSession, model: StoredModel, log: str, out: Location, settings: Settings) -> None:
    policy, ids = Policy.of(model.recipe, settings.rules, partial(locate, spark)), ItemIds(model.index["ids"].open())
    policy.listable(ids)  # Rules that leave nothing are refused here, and not in every task.
    types = ["string", f"array<{'long' if ids.are_integers else 'string'}>", "array<float>", "string"]
    _write(Job("recommend", LISTS, types, partial(_lists, model, policy)), spark, model, log, out, settings)


def write_intent(spark: SparkSession, model: StoredModel, log: str, out: Location, settings: Settings) -> None:
    model.forecast("intent")  # Says why, if there is none.
    job = Job("intent", PROBABILITIES, ["double", "string"], partial(_probabilities, model))
    _write(job, spark, model, log, out, settings)


def _write(job: Job, spark: SparkSession, model: StoredModel, log: str, out: Location, settings: Settings) -> None:
    job.output.refuse_to_replace(out)
    started, parts = time.perf_counter(), out.draft()
    with job_settings(spark), console.status(job.name):
        read = _read(LogSource(spark, log, settings.window), settings.input, model.recipe.input)
        sessions = used(session_table(read.events, read.size, Sieve(read.sieve.gap)))  # Every session gets an answer.
        try:
            (parts / "probe").write_bytes(b"")
            refuse_unshared(spark, parts / "probe")
            if is_csv(out):
                lines = sessions.mapInArrow(partial(job.rows, True), "line string")
                lines.write.mode("overwrite").text(parts.url, compression="none")
            else:
                columns = zip(job.output.columns, [dict(sessions.dtypes)[SESSION], *job.types], strict=True)
                rows = sessions.mapInArrow(partial(job.rows, False), ", ".join(map(" ".join, columns)))
                rows.write.parquet(parts.url, mode="overwrite")
            job.output.join([part for part in parts.children() if part.name.startswith("part-")], out)
        finally:
            parts.delete()
        notes = [finding.message for finding in unused_rows(read)]
    facts = {"events": read.size, "model": model.version, "file": str(out), "notes": notes}
    stage_line(job.name, time.perf_counter() - started, facts)


def _read(source: LogSource, given: Input, trained: Input) -> Log:
    """Sessions are read as the training log was, unless they are in another form or the user says how."""
    habits = {"actions", "session_gap", "bot_events"}
    shared = {name: getattr(given if name in given.model_fields_set else trained, name) for name in habits}
    given, trained = (settings.model_copy(update=shared) for settings in (given, trained))
    if given == Input().model_copy(update=shared) != trained:
        with suppress(InputError):
            return source.read(trained)
    return source.read(given)


def _lists(model: StoredModel, policy: Policy, as_csv: bool, batches: Batches) -> Iterator[pa.RecordBatch]:
    scorer = Scorer(model, policy)
    as_json = as_csv and not scorer.ids.are_words
    for batch in in_batches(batches):
        items, scores, lengths = scorer.lists(Sessions.from_arrow(batch, scorer.ids.numbers).in_order())
        session, name = np.divmod(np.arange(len(batch) * len(scorer.names)), len(scorer.names))
        offsets = offsets_of(lengths[session]).astype(np.int32)
        filled = np.broadcast_to(np.arange(items.shape[2]) < lengths[:, None, None], items.shape)
        columns = [
            batch[SESSION].take(session),
            pa.array(scorer.names).take(name),
            pa.ListArray.from_arrays(offsets, scorer.ids.ids(items[filled])),
            pa.ListArray.from_arrays(offsets, scores[filled]),
            pa.repeat(model.version, len(session)),
        ]
        lists = pa.record_batch(columns, LISTS.columns)
        yield list_lines(lists, as_json) if as_csv else lists


def _probabilities(model: StoredModel, as_csv: bool, batches: Batches) -> Iterator[pa.RecordBatch]:
    ids, intent = ItemIds(model.index["ids"].open()), Intent(model.forecast("intent").open())
    for batch in batches:
        probabilities = intent.probabilities(Sessions.from_arrow(batch, ids.numbers).in_order())
        columns = [batch[SESSION], pa.array(probabilities), pa.repeat(model.version, len(batch))]
        yield csv_lines(columns) if as_csv else pa.record_batch(columns, PROBABILITIES.columns)
