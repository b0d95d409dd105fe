"""Degrees, PageRank and communities of the item graph, by GraphFrames."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import numpy as np
import pyarrow as pa
from graphframes import GraphFrame
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from nextcart.index.tables import unpacked_column
from nextcart.names import ITEM
from nextcart.settings.schema import Graph


def strongest_edges(neighbours: DataFrame, count: int) -> DataFrame:
    """An edge from each item to the first `count` of its neighbours."""
    return neighbours.select(ITEM, "neighbours").mapInArrow(partial(_edges, count), "src long, dst long")


@contextmanager
def graph_features(edges: DataFrame, settings: Graph) -> Iterator[DataFrame]:
    """Each linked item's `community` (from 1) and its `graph_*` features. Spark's copies are freed on exit."""
    with ExitStack() as held:

        def hold(frame: DataFrame) -> DataFrame:
            held.callback(frame.unpersist)
            return frame

        edges = hold(edges.persist())
        vertices = hold(edges.select(F.explode(F.array("src", "dst")).alias("id")).distinct().persist())
        graph = GraphFrame(vertices, edges)
        ranked = graph.pageRank(maxIter=settings.pagerank_rounds)
        hold(ranked.edges)
        communities = hold(graph.labelPropagation(maxIter=settings.community_rounds, algorithm="graphx"))
        joined = hold(ranked.vertices).join(communities, "id", "inner")
        joined = joined.join(graph.inDegrees, "id", "left").join(graph.outDegrees, "id", "left").fillna(0)
        yield joined.select(
            F.col("id").cast("int").alias(ITEM),
            (F.col("label") + 1).cast("int").alias("community"),
            F.col("inDegree").cast("float").alias("graph_in_degree"),
            F.col("outDegree").cast("float").alias("graph_out_degree"),
            F.col("pagerank").cast("float").alias("graph_pagerank"),
            F.count("*").over(Window.partitionBy("label")).cast("float").alias("graph_community_size"),
        )


def _edges(count: int, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        offsets, content = unpacked_column(batch["neighbours"])
        places = offsets[:-1, None] // 4 + np.arange(count)
        present = places < offsets[1:, None] // 4
        sources = np.repeat(batch[ITEM].to_numpy(), present.sum(axis=1))
        yield pa.record_batch(
            {"src": sources.astype(np.int64), "dst": content.view(np.int32)[places[present]].astype(np.int64)}
        )
