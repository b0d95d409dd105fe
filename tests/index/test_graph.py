import numpy as np

from nextcart.index.graph import graph_features, strongest_edges
from nextcart.settings.schema import Graph


def test_edges_go_to_the_first_neighbours(spark):
    rows = [(1, np.array([4, 2, 3], np.int32).tobytes()), (2, np.array([1], np.int32).tobytes())]
    edges = strongest_edges(spark.createDataFrame(rows, "item int, neighbours binary"), 2)
    assert sorted(map(tuple, edges.collect())) == [(1, 2), (1, 4), (2, 1)]


def test_two_cliques_and_a_hub(spark):
    cliques = [(a, b) for first in (0, 10) for a in range(first, first + 5) for b in range(first, first + 5) if a != b]
    edges = spark.createDataFrame([*cliques, (20, 0), (21, 0)], "src long, dst long")
    with graph_features(edges, Graph()) as features:
        items = {row.item: row for row in features.collect()}
    assert (items[0].graph_in_degree, items[0].graph_out_degree, items[20].graph_in_degree) == (6, 4, 0)
    assert max(items, key=lambda item: items[item].graph_pagerank) == 0
    first, second = ({items[item].community for item in range(start, start + 5)} for start in (0, 10))
    assert len(first) == len(second) == 1
    assert first != second
    assert items[10].graph_community_size == 5
