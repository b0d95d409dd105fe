import math

import pandas as pd
import pytest

from nextcart.index.items import UNIT, item_counts, item_statistics
from nextcart.names import DAY, Action
from tests.samples import SESSION_TABLE, START, random_sessions


def statistics(spark, rows, days):
    sessions = spark.createDataFrame(rows, SESSION_TABLE)
    return {row.item: row for row in item_statistics(sessions, 3, days * DAY, days).collect()}


def test_the_tallies_equal_a_count_of_the_events(spark):
    rows, end = random_sessions(0), START + 8 * DAY
    events = pd.DataFrame(
        (session, item, time, action, items[at + 1 : at + 2] == [item], at == len(items) - 1)
        for session, items, times, actions in rows
        for at, (item, time, action) in enumerate(zip(items, times, actions, strict=True))
    ).set_axis(["session", "item", "time", "action", "stays", "exits"], axis=1)
    for row in item_counts(spark.createDataFrame(rows, SESSION_TABLE).repartition(3), 30, end).collect():
        own = events[events["item"] == row.item]
        carts = own[own["action"] == Action.CART]
        assert (row.events, row.carts, row.sessions_cart) == (len(own), len(carts), carts["session"].nunique())
        assert (row.first, row.last) == (own["time"].min(), own["time"].max())
        assert (row.stays, row.exits) == (own["stays"].sum(), own["exits"].sum())
        assert row.cart_7 / UNIT == pytest.approx((0.5 ** ((end - carts["time"]).clip(0) / DAY / 7)).sum())


def test_counts_and_rates(spark):
    rows = [(1, [1, 1, 1, 1], [0, 1, 2, 3], [0, 0, 1, 2]), (2, [1, 2], [9 * DAY, 10 * DAY], [0, 0])]
    item = statistics(spark, rows, days=10)[1]
    assert (item.events, item.clicks, item.carts, item.orders) == (5, 3, 1, 1)
    assert (item.item_clicks_per_day, item.item_days_idle) == pytest.approx((0.3, 1))
    assert (item.item_click_to_cart_rate, item.item_cart_to_order_rate) == pytest.approx((1 / 8, 1 / 6))
    assert (item.item_click_repeat_rate, item.item_exit_rate) == pytest.approx((1 / 8, 1 / 10))
    assert item.item_stay_rate == pytest.approx(3 / 10)
    assert item.item_clicks_per_day_1d == pytest.approx((0.5 + 2 / 1024) * math.log(2) / (1 - 1 / 1024), rel=1e-4)


@pytest.mark.parametrize("days", [5, 50])
def test_a_steady_item_has_the_same_rates_in_a_short_log_and_a_long_one(spark, days):
    item = statistics(spark, [(hour, [1], [hour * DAY // 24], [0]) for hour in range(24 * days)], days)[1]
    assert [item[f"item_clicks_per_day{lately}"] for lately in ("", "_1d", "_7d", "_30d")] == pytest.approx(
        [24] * 4, rel=0.02
    )
