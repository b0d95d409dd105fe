"""Building an index from a session table, one table after another."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from pyspark.sql import DataFrame

from nextcart.index.covisit.buckets import EVENTS_PER_BUCKET, neighbours_by_kernel
from nextcart.index.covisit.join import neighbours_by_join
from nextcart.index.covisit.neighbours import Counting
from nextcart.index.graph import graph_features, strongest_edges
from nextcart.index.items import item_statistics
from nextcart.index.tables import StoredTable
from nextcart.index.writing import write_table
from nextcart.logs.split import outline
from nextcart.names import DAY
from nextcart.settings.schema import Settings
from nextcart.spark.cluster import Cluster
from nextcart.storage import Location

Facts = dict[str, Any]


@dataclass(frozen=True)
class Site:
    """Where an index is being built, and from what."""

    sessions: DataFrame
    width: int
    """The size of the item dictionary."""
    folder: Location
    settings: Settings

    def stored(self, table: str) -> StoredTable:
        return StoredTable.at(self.folder / table)

    def frame(self, table: str) -> DataFrame:
        return self.sessions.sparkSession.read.parquet((self.folder / table).url)


class Part(NamedTuple):
    """One table of the index, and the stage that builds it."""

    stage: str
    table: str
    build: Callable[[Site], Facts]
    needs: tuple[str, ...]

    def enabled(self, settings: Settings) -> bool:
        return getattr(getattr(settings, self.stage, None), "enabled", True)


def _items(site: Site) -> Facts:
    start, end = outline(site.sessions).period
    days = max(end - start, 1) / DAY
    table = write_table(
        item_statistics(site.sessions, end, days), site.folder / "items", site.width, end=end, days=days
    )
    return {"items": int(np.count_nonzero(table.open()["events"])), "days": round(days, 1)}


def _covisit(site: Site) -> Facts:
    settings, items = site.settings.covisit, site.stored("items").open()
    counting = Counting.within_budget(settings, items.facts["end"], int(np.ceil(np.sqrt(items["events"])).sum()))
    if settings.engine == "sql":
        neighbours = neighbours_by_join(site.sessions, counting)
    else:
        buckets = Cluster.of(site.sessions.sparkSession).partitions(items["events"].sum(), *EVENTS_PER_BUCKET)
        neighbours = neighbours_by_kernel(site.sessions, counting, buckets)
    table = write_table(neighbours, site.folder / "neighbours", site.width, views=settings.model_dump()["views"])
    return {"views": len(settings.views), "shards": len(table.shards)}


def _graph(site: Site) -> Facts:
    edges = strongest_edges(site.frame("neighbours"), site.settings.graph.edges)
    with graph_features(edges, site.settings.graph) as features:
        table = write_table(features, site.folder / "graph", site.width)
    return {"communities": int(np.count_nonzero(np.unique(table.open()["community"])))}


PARTS = [
    Part("items", "items", _items, needs=("split",)),
    Part("covisit", "neighbours", _covisit, needs=("items",)),
    Part("graph", "graph", _graph, needs=("covisit",)),
]


def stored_index(folder: Location, settings: Settings) -> dict[str, StoredTable]:
    return {part.table: StoredTable.at(folder / part.table) for part in PARTS if part.enabled(settings)}
