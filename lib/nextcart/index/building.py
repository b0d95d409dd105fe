"""Building an index from a session table, one part after another."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from pyspark.sql import DataFrame, SparkSession

from nextcart.index.catalogue import catalogue_table
from nextcart.index.covisit.buckets import bucket_count, neighbours_by_kernel
from nextcart.index.covisit.join import neighbours_by_join
from nextcart.index.covisit.neighbours import Counting
from nextcart.index.graph import graph_features, strongest_edges
from nextcart.index.items import item_statistics
from nextcart.index.learned.task import Task
from nextcart.index.tables import MANIFEST, StoredTable
from nextcart.index.writing import write_table
from nextcart.logs.split import newest, outline
from nextcart.names import CATEGORY, DAY
from nextcart.settings.schema import Settings
from nextcart.settings.sources import Learner, Learners
from nextcart.spark.cluster import Cluster, on_executors
from nextcart.spark.session import SHUFFLE_PARTITIONS, size_shuffles
from nextcart.spark.torch import distribute
from nextcart.storage import Location

Facts = dict[str, Any]
JOINED_EVENTS_PER_TASK = (10_000, 100_000)


@dataclass(frozen=True)
class Site:
    """Where an index is being built, and from what."""

    sessions: DataFrame
    descriptions: DataFrame | None
    width: int
    """The size of the item dictionary."""
    folder: Location
    settings: Settings
    earlier: Location | None = None
    """The index of an earlier part of the log, for vectors and networks to start from."""

    @property
    def spark(self) -> SparkSession:
        return self.sessions.sparkSession

    def stored(self, table: str) -> StoredTable:
        return StoredTable.at(self.folder / table)


class Part(NamedTuple):
    """A stage that builds some of the index."""

    stage: str
    build: Callable[[Site], Facts]
    needs: tuple[str, ...]
    tables: Callable[[Settings], list[str]]
    """It is switched off when this is empty."""


def _items(site: Site) -> Facts:
    start, end = outline(site.sessions).period
    days = max(end - start, 1) / DAY
    table = write_table(
        item_statistics(site.sessions, site.width, end, days),
        site.folder / "items",
        site.width,
        start=start,
        end=end,
        days=days,
    )
    return {"items": int(np.count_nonzero(table.open()["events"])), "days": round(days, 1)}


def _covisit(site: Site) -> Facts:
    settings, items = site.settings.covisit, site.stored("items").open()
    roots = int(np.ceil(np.sqrt(items["events"])).sum())
    counting = Counting.within_budget(settings, items.facts["start"], items.facts["end"], roots)
    if settings.engine == "sql":
        tasks = Cluster.of(site.spark).partitions(int(items["events"].sum()), *JOINED_EVENTS_PER_TASK)
        site.spark.conf.set(SHUFFLE_PARTITIONS, str(tasks))
        neighbours = neighbours_by_join(site.sessions, counting)
    else:
        buckets = bucket_count(Cluster.of(site.spark), int(items["events"].sum()), counting)
        neighbours = neighbours_by_kernel(site.sessions, counting, buckets)
    table = write_table(neighbours, site.folder / "neighbours", site.width, views=settings.model_dump()["views"])
    size_shuffles(site.spark)
    return {"views": len(settings.views), "shards": len(table.shards)}


def _graph(site: Site) -> Facts:
    edges = strongest_edges(site.spark.read.parquet((site.folder / "neighbours").url), site.settings.graph.edges)
    with graph_features(edges, site.settings.graph) as features:
        table = write_table(features, site.folder / "graph", site.width)
    return {"communities": int(np.count_nonzero(np.unique(table.open()["community"])))}


def _catalogue(site: Site) -> Facts:
    if site.descriptions is None:
        (site.folder / "catalogue").delete()
        return {"categories": 0}
    table = write_table(catalogue_table(site.descriptions), site.folder / "catalogue", site.width)
    return {"categories": int(table.open()[CATEGORY].max())}


def _sources(site: Site) -> Facts:
    wanted = site.settings.sources.enabled_ones()
    seconds: dict[str, float] = {}
    sessions = _newest_sessions(site, site.settings.sources)
    # Learners run side by side, except that clusters wait for their vectors.
    for names in ([name for name in wanted if name != "clusters"], [name for name in wanted if name == "clusters"]):
        threads = max(1, Cluster.of(site.spark).cores_per_executor // max(1, len(names)))
        tasks = [_task(site, name, wanted[name], sessions, ["items", *seconds], threads) for name in names]
        seconds |= dict(zip(names, on_executors(site.spark, Task.run, tasks), strict=True))
    return {"learner_seconds": seconds}


def _networks(site: Site) -> Facts:
    sessions, seconds = _newest_sessions(site, site.settings.networks), {}
    for name, settings in site.settings.networks.enabled_ones().items():
        task = _task(site, name, settings, sessions, ["items"], Cluster.of(site.spark).cores_per_executor)
        seconds[name] = distribute(site.spark, task.run, task.threads)
    return {"learner_seconds": seconds, "curves": {name: site.stored(name).facts["losses"] for name in seconds}}


def _newest_sessions(site: Site, learners: Learners) -> Location:
    location = site.folder / f"_{type(learners).__name__.lower()}-sessions"
    newest(site.sessions, learners.max_events, int(site.stored("items").open()["events"].sum())).write.parquet(
        location.url, mode="overwrite"
    )
    return location


def _task(site: Site, name: str, settings: Learner, sessions: Location, tables: list[str], threads: int) -> Task:
    earlier = StoredTable.at(site.earlier / name) if site.earlier else None
    index = {table: site.stored(table) for table in tables}
    return Task(name, settings, sessions, index, earlier, site.folder / name, site.settings.seed, threads)


PARTS = [
    Part("items", _items, ("split",), lambda _: ["items"]),
    Part("covisit", _covisit, ("items",), lambda _: ["neighbours"]),
    Part("graph", _graph, ("covisit",), lambda settings: ["graph"] * settings.graph.enabled),
    Part("catalogue", _catalogue, ("split",), lambda settings: ["catalogue"] * settings.catalogue.enabled),
    Part("sources", _sources, ("items",), lambda settings: list(settings.sources.enabled_ones())),
    Part("networks", _networks, ("items",), lambda settings: list(settings.networks.enabled_ones())),
]


def stored_index(folder: Location, settings: Settings) -> dict[str, StoredTable]:
    tables = (table for part in PARTS for table in part.tables(settings))
    return {table: StoredTable.at(folder / table) for table in tables if (folder / table / MANIFEST).exists()}
