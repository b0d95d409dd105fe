import random

import pytest
from chispa import assert_df_equality

from nextcart.logs.sessions import item_dictionary, numbered, session_table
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
    table = session_table(numbered(events, item_dictionary(events)), size=10**6)
    expected = [(1, [1, 0, 2, 0, 2], [10, 11, 20, 20, 20], [0, 0, 0, 1, 1]), (2, [2], [5], [2])]
    assert_df_equality(table, spark.createDataFrame(expected, SESSION_TABLE), ignore_row_order=True)
