import random

import pytest
from chispa import assert_df_equality

from nextcart.logs.sessions import Sieve, item_dictionary, numbered, session_table, used
from tests.samples import SESSION_TABLE

EVENTS = [
    (1, "b", 10, 0),
    (1, "a", 11, 0),  # a millisecond later
    (1, "c", 20, 1),
    (1, "c", 20, 0),  # a click comes before a cart at the same time
    (1, "a", 20, 1),
    (1, "a", 20, 1),  # a repeat
    (2, "c", 5, 2),
]


@pytest.mark.parametrize("partitions", [1, 7])
def test_the_table_does_not_depend_on_the_order_of_rows(spark, partitions):
    rows = random.Random(partitions).sample(EVENTS, len(EVENTS))
    events = spark.createDataFrame(rows, "session long, item string, time long, action byte").repartition(partitions)
    table = used(session_table(numbered(events, item_dictionary(events)), 10**6, Sieve())).drop("user")
    expected = [(1, [1, 0, 2, 0, 2], [10, 11, 20, 20, 20], [0, 0, 0, 1, 1]), (2, [2], [5], [2])]
    assert_df_equality(table, spark.createDataFrame(expected, SESSION_TABLE), ignore_row_order=True)


def test_users_are_cut_at_the_gap_and_each_event_lands_in_one_row(spark):
    times = {"ann": [0, 100, 130, 130, 161], "bot": [100, 101, 102, 103]}
    rows = [(user, 7, time, 0) for user, own in times.items() for time in own]
    events = spark.createDataFrame(rows, "session string, item int, time long, action byte")
    table = session_table(events, len(rows), Sieve(gap=30, period=(50, 200), longest=3))
    expected = [
        ("ann-0", [0], "a stray time"),
        ("ann-100", [100, 130], None),
        ("ann-100", [130], "an exact twin"),
        ("ann-161", [161], None),
        ("bot-100", times["bot"], "a bot's session"),
    ]
    expected = spark.createDataFrame(expected, "session string, times array<long>, reason string")
    assert_df_equality(table.select("session", "times", "reason"), expected, ignore_row_order=True)
