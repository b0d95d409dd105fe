"""Co-visitation, from the session table to the written result: against DuckDB, and against Spark SQL's self-join.

The three matrices are those of the public OTTO baseline. Run it as `python -m benchmarks.matrices`.
"""

import importlib.util
import multiprocessing
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Annotated

import duckdb
import numpy as np
import typer
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from benchmarks.measuring import Measured, measuring
from nextcart.index.covisit.buckets import bucket_count, neighbours_by_kernel
from nextcart.index.covisit.join import neighbours_by_join
from nextcart.index.covisit.neighbours import Counting, weights_of, widened
from nextcart.index.tables import StoredTable
from nextcart.index.writing import write_table
from nextcart.names import ITEM_ID, TIMES
from nextcart.pipeline.run import Run
from nextcart.pipeline.training import run_stages
from nextcart.settings.layers import load_settings
from nextcart.settings.schema import Covisit
from nextcart.spark.cluster import Cluster
from nextcart.spark.session import SHUFFLE_PARTITIONS, command_session, job_settings
from nextcart.sparse import Rows, locate, top
from nextcart.storage import Location

IN_A_DAY = {"once": True, "span": 29, "within": "86399.999s"}
JOINS = [
    Covisit(
        last_events=30,
        views={
            "clicks": IN_A_DAY | {"newest_weight": 4, "top": 20},
            "buys": IN_A_DAY | {"to": {"click": 1, "cart": 6, "order": 3}, "top": 15},
        },
    ),
    Covisit(
        actions=["cart", "order"], last_events=30, views={"buy2buy": IN_A_DAY | {"within": "1209599.999s", "top": 15}}
    ),
]
Engine = Callable[[DataFrame, Counting], DataFrame]


def main(
    log: Path,
    rules: Annotated[Path | None, typer.Option(help="The baseline's script, with its `count_matrices`.")] = None,
    sql: Annotated[bool, typer.Option(help="Also the self-join, which takes many times longer.")] = True,
) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        if rules:  # In a process of its own, which gives its memory back.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                peer, their_lists = process.submit(by_duckdb, rules, log).result()
        with command_session(str(log)) as spark:
            run = Run(spark, str(log), Location.of(scratch), load_settings())
            size = run_stages(run, only="ingest")["stages"]["ingest"]
            count = partial(counted, run, size["items"], period_of(run))
            buckets = bucket_count(Cluster.of(spark), size["events"], Counting(JOINS[0], 0, 0, 0))
            kernel = partial(neighbours_by_kernel, buckets=buckets)
            count(kernel, JOINS[1:])  # Loads the kernels, or compiles them on a new machine.
            ours, shuffled, tables = count(kernel, JOINS)
            print(
                "| Work | Seconds | Over the first row | Peak GiB | Shuffled, MB | Agrees |\n|---|---|---|---|---|---|"
            )
            show(f"The three matrices, {buckets} buckets", ours, ours, shuffled, "")
            if rules:
                ids = StoredTable.at(run.work / "ids").open()[ITEM_ID]
                show("DuckDB", peer, ours, None, f"{agreement(tables, their_lists, ids):.2%} of lists")
            default, shuffled, _ = count(kernel, [run.settings.covisit])
            show("All default views", default, ours, shuffled, "")
            others = {"64 buckets": partial(kernel, buckets=64)} | ({"Spark SQL": neighbours_by_join} if sql else {})
            for name, engine in others.items():
                theirs, shuffled, copies = count(engine, JOINS)
                show(name, theirs, ours, shuffled, "the same table" if all(map(same, tables, copies)) else "NO")


def show(name: str, measured: Measured, ours: Measured, shuffled: int | None, agrees: str) -> None:
    cells = f"{measured.seconds:.1f} | {measured.seconds / ours.seconds:.1f} | {measured.peak_gib:.1f}"
    print(f"| {name} | {cells} | {'' if shuffled is None else f'{shuffled / 1e6:,.0f}'} | {agrees} |", flush=True)


def period_of(run: Run) -> tuple[int, int]:
    return tuple(run.sessions.select(F.min(F.array_min(TIMES)), F.max(F.array_max(TIMES))).first())


def counted(
    run: Run, width: int, period: tuple[int, int], engine: Engine, joins: list[Covisit]
) -> tuple[Measured, int, list[StoredTable]]:
    before, tables = shuffled_bytes(run.spark), []
    with job_settings(run.spark), measuring() as measured:
        run.spark.conf.set(SHUFFLE_PARTITIONS, "200")  # Spark's default, for the self-join. The kernel sets its own.
        for settings in joins:
            neighbours = engine(run.sessions, Counting(settings, *period, allowance=1e6))
            views = settings.model_dump()["views"]
            tables.append(write_table(neighbours, (run.work / "table").draft(), width, views=views))
    return measured, shuffled_bytes(run.spark) - before, tables


def shuffled_bytes(spark: SparkSession) -> int:
    context = spark.sparkContext._jsc.sc()
    context.listenerBus().waitUntilEmpty()
    return context.statusStore().executorSummary("driver").totalShuffleWrite()


def by_duckdb(rules: Path, log: Path) -> tuple[Measured, dict[str, dict]]:
    spec = importlib.util.spec_from_file_location("rules", rules)
    spec.loader.exec_module(script := importlib.util.module_from_spec(spec))
    database = duckdb.connect(config={"preserve_insertion_order": False})
    database.execute("SET enable_progress_bar = false")
    with measuring() as measured:
        script.count_matrices(database, str(log))
    queries = {name: f"SELECT aid, {name} FROM join{at}" for at, join in enumerate(JOINS) for name in join.views}
    return measured, {name: database.sql(query).to_arrow_table() for name, query in queries.items()}


def agreement(tables: list[StoredTable], theirs: dict, ids: np.ndarray) -> float:
    """The share of lists that are as long as theirs, and differ only where weights tie for the last place."""
    agreed = []
    for table in map(StoredTable.open, tables):
        for column, (name, view) in enumerate(table.facts["views"].items()):
            weights = widened(weights_of(table)[:, column])
            ours, lists = top(table.links().valued(weights), view["top"]), theirs[name][name].combine_chunks()
            owners = np.repeat(ids.searchsorted(theirs[name]["aid"]), lists.value_lengths())
            listed = Rows.grouped(owners, ids.searchsorted(lists.flatten()), np.ones(len(owners)), len(ids))
            last = np.repeat(ours.values[ours.offsets[1:] - 1], ours.lengths)
            tied = (ours.values == last) & np.repeat(ours.lengths == view["top"], ours.lengths)
            missing = ours.valued((locate(listed, ours, len(ids)) < 0) & ~tied).sums()
            agreed.append(((missing == 0) & (ours.lengths == listed.lengths))[ours.lengths + listed.lengths > 0])
    return float(np.concatenate(agreed).mean())


def same(one: StoredTable, other: StoredTable) -> bool:
    return one.location.read_parquet().sort_by("item") == other.location.read_parquet().sort_by("item")


if __name__ == "__main__":
    typer.run(main)
