import math

import pytest

from nextcart.index.items import item_statistics
from nextcart.names import DAY
from tests.samples import SESSION_TABLE


def statistics(spark, rows, days):
    return {
        row.item: row for row in item_statistics(spark.createDataFrame(rows, SESSION_TABLE), days * DAY, days).collect()
    }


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
