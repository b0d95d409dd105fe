import numpy as np
import pytest
from chispa import assert_df_equality

from nextcart.index.covisit.buckets import bucket_count, neighbours_by_kernel
from nextcart.index.covisit.join import neighbours_by_join
from nextcart.index.covisit.neighbours import Counting, widened
from nextcart.names import DAY, HOUR
from nextcart.settings.layers import load_settings
from nextcart.settings.schema import Covisit, View
from nextcart.spark.cluster import Cluster, partition_keys
from tests.samples import SESSION_TABLE, START, random_sessions

ODD_VIEWS = [
    View(direction="backward", span=3, top=2, to={"click": 1, "cart": 6, "order": 3}, once=True, gap_scale="1m"),
    View(**{"from": {"cart": 2, "order": 0.5}}, within="5s", span=2, top=3, length_decay=0.5, half_life="1d", vote=0),
    View(newest_weight=4, once=True, top=1),
]


def covisit(views, **settings):
    return Covisit(views={f"view{number}": view for number, view in enumerate(views)}, **settings)


def pairs(table):
    """A row for each pair: the item, the neighbour's rank, the neighbour, its strength and its weights."""
    rows = []
    for row in table.collect():
        neighbours = np.frombuffer(row.neighbours, np.int32)
        weights = widened(np.frombuffer(row.weights, np.uint16))
        columns = (neighbours, np.frombuffer(row.strengths, np.float32), weights.reshape(len(neighbours), -1))
        rows += [(row.item, rank, *link) for rank, link in enumerate(zip(*(c.tolist() for c in columns), strict=True))]
    return table.sparkSession.createDataFrame(
        rows, "item int, rank int, neighbour int, strength float, weights array<float>"
    )


@pytest.mark.parametrize(
    ("seed", "settings", "buckets", "allowance"),
    [
        (0, load_settings().covisit, 2, 1e9),
        (1, covisit(ODD_VIEWS), 7, 1e9),
        (2, covisit(ODD_VIEWS, actions=["click", "cart"], last_events=9), 1, 0.3),
    ],
)
def test_the_kernel_equals_the_windowed_self_join(spark, seed, settings, buckets, allowance):
    sessions = spark.createDataFrame(random_sessions(seed, items=70), SESSION_TABLE)
    counting = Counting(settings, START + DAY, START + 5 * DAY, allowance)
    by_kernel = pairs(neighbours_by_kernel(sessions.repartition(3), counting, buckets))
    assert by_kernel.count() > 50
    assert_df_equality(by_kernel, pairs(neighbours_by_join(sessions, counting)), ignore_row_order=True)


def test_a_table_worked_by_hand(spark):
    rows = [(1, [1, 2, 2, 3], [0, 1, 2, 13 * HOUR], [0, 0, 1, 2]), (2, [2, 1], [0, 1], [0, 0])]
    views = [View(within="12h"), View(once=True), View(**{"from": ["cart"]}, to=["order"]), View(distance_decay=1)]
    table = neighbours_by_kernel(
        spark.createDataFrame(rows, SESSION_TABLE), Counting(covisit(views), 0, DAY, 100), buckets=2
    )
    weights = {(pair.item, pair.neighbour): pair.weights for pair in pairs(table).collect()}
    assert weights[1, 2] == weights[2, 1] == [3, 2, 0, 2.5]
    assert (weights[2, 3], weights[3, 2]) == ([0, 1, 1, 1.5], [0, 1, 0, 1.5])


def test_only_the_newest_events_of_the_counted_actions_pair_up_and_newer_pairs_weigh_more(spark):
    rows = [(1, [1, 2, 9, 3, 9], [0, 25, 50, 100, 100], [1, 1, 0, 2, 0])]
    settings = covisit([View(span=1, newest_weight=3)], actions=["cart", "order"], last_events=2)
    table = neighbours_by_kernel(spark.createDataFrame(rows, SESSION_TABLE), Counting(settings, 0, 100, 9), buckets=1)
    assert {(pair.item, pair.neighbour): pair.weights for pair in pairs(table).collect()} == {
        (2, 3): [1.5],
        (3, 2): [3],
    }


def test_the_table_keeps_to_its_budget(spark):
    rows = random_sessions(3, items=100)
    events = np.bincount([item for row in rows for item in row[1]])
    settings = Covisit(views={"all": View()}, max_megabytes=0.005)
    counting = Counting.within_budget(settings, START, START, int(np.ceil(np.sqrt(events)).sum()))
    table = neighbours_by_kernel(spark.createDataFrame(rows, SESSION_TABLE), counting, buckets=2).collect()
    assert 0.004 < sum(len(row.neighbours) + len(row.strengths) + len(row.weights) for row in table) / 2**20 <= 0.005


def test_each_bucket_has_a_partition_of_its_own(spark):
    keys = spark.createDataFrame([(key,) for key in partition_keys(spark, 9)], "key int")
    assert keys.repartition(9, "key").rdd.glom().map(len).collect() == [1] * 9


@pytest.mark.parametrize(
    ("events", "slots", "gibibytes", "buckets"),
    [(1000, 8, 2, 1), (22e6, 2, 6, 2), (220e6, 2, 6, 2), (220e6, 8, 2, 48), (2200e6, 64, 2, 704)],
)
def test_there_are_more_buckets_than_slots_only_when_memory_calls_for_them(events, slots, gibibytes, buckets):
    counting = Counting(load_settings().covisit, 0, 0, 0)
    assert bucket_count(Cluster(1, slots, slots, gibibytes << 30), events, counting) == buckets
