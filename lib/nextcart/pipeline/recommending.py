"""The batch job: a log of sessions in, a file of lists out."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from nextcart.candidates.shortlist import in_batches
from nextcart.errors import InputError
from nextcart.index.ids import ItemIds
from nextcart.lists import COLUMNS, csv_lines, is_csv, join_parts, refuse_to_replace
from nextcart.logs.batch import Sessions
from nextcart.logs.events import Log, clean_events
from nextcart.logs.files import list_files, read_files
from nextcart.logs.sessions import session_table
from nextcart.model.folder import StoredModel
from nextcart.model.scorer import Scorer
from nextcart.names import SESSION, Action
from nextcart.progress import console, stage_line
from nextcart.settings.schema import Input
from nextcart.spark.cluster import refuse_unshared
from nextcart.spark.session import job_settings
from nextcart.storage import Location


def write_lists(spark: SparkSession, run: Location, log: str, out: Location, settings: Input) -> None:
    refuse_to_replace(out)
    model = StoredModel.in_use(run)
    started, parts = time.perf_counter(), out.draft()
    with job_settings(spark), console.status("recommend"):
        read = _read(spark, log, settings, model.recipe.input)
        sessions = session_table(read.events, read.size)
        try:
            (parts / "probe").write_bytes(b"")
            refuse_unshared(spark, parts / "probe")
            if is_csv(out):
                lines = sessions.mapInArrow(partial(_lines, model), "line string")
                lines.write.mode("overwrite").text(parts.url, compression="none")
            else:
                lists_frame(sessions, model).write.parquet(parts.url, mode="overwrite")
            join_parts([part for part in parts.children() if part.name.startswith("part-")], out)
        finally:
            parts.delete()
    facts = {"events": read.size, "model": model.version, "file": str(out), "notes": read.notes}
    stage_line("recommend", time.perf_counter() - started, facts)


def lists_frame(sessions: DataFrame, model: StoredModel) -> DataFrame:
    """Three rows for each row of a session table whose items are the shop's own ids."""
    item = "long" if ItemIds(model.index["ids"].open()).are_integers else "string"
    types = [dict(sessions.dtypes)[SESSION], "string", f"array<{item}>", "array<float>", "string"]
    schema = ", ".join(f"{name} {kind}" for name, kind in zip(COLUMNS, types, strict=True))
    return sessions.mapInArrow(lambda batches: _lists(Scorer(model), model.version, batches), schema)


def _read(spark: SparkSession, log: str, given: Input, trained: Input) -> Log:
    """Sessions are read as the training log was, unless they are in another form or the user says how."""
    files = list_files(spark, log)
    actions = trained.actions if given.actions == Input().actions else given.actions
    given, trained = (settings.model_copy(update={"actions": actions}) for settings in (given, trained))
    if given == Input(actions=actions) != trained:
        with suppress(InputError):
            return clean_events(read_files(spark, log, files, trained), trained)
    return clean_events(read_files(spark, log, files, given), given)


def _lines(model: StoredModel, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    scorer = Scorer(model)
    as_json = not scorer.ids.are_words
    for lists in _lists(scorer, model.version, batches):
        yield pa.record_batch({"line": csv_lines(lists, as_json)})


def _lists(scorer: Scorer, version: str, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in in_batches(batches):
        lists = scorer.lists(Sessions.from_arrow(batch, scorer.ids.numbers))
        items, scores = (np.stack(field, axis=1) for field in zip(*lists.values(), strict=True))
        session, action = np.divmod(np.arange(len(batch) * len(Action)), len(Action))
        offsets = np.arange(len(session) + 1, dtype=np.int32) * items.shape[2]
        columns = [
            batch[SESSION].take(session),
            pa.array([action.plural for action in lists]).take(action),
            pa.ListArray.from_arrays(offsets, scorer.ids.ids(items.ravel())),
            pa.ListArray.from_arrays(offsets, scores.ravel()),
            pa.repeat(version, len(session)),
        ]
        yield pa.RecordBatch.from_arrays(columns, COLUMNS)
