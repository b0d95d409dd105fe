import numpy as np
import pytest
from chispa import assert_approx_df_equality
from pyspark.sql import functions as F

from nextcart.demand.backtest import Past
from nextcart.demand.counting import daily_counts, item_rates
from nextcart.demand.forecast import RATES, day_weights
from nextcart.names import DAY
from tests.samples import SESSION_TABLE, START, random_sessions

DAYS = 70
ORDERS = np.random.default_rng(0).lognormal(-1, 1, 200)


def steady_shop(missing=(), weekend=1.0, seed=1):
    covered = np.ones(DAYS)
    covered[list(missing)] = 0
    busy = covered * np.resize([1, 1, 1, 1, 1, weekend, weekend], DAYS)
    counts = np.random.default_rng(seed).poisson(ORDERS[:, None, None] * np.array([30, 3, 1])[:, None] * busy)
    return counts, counts.sum(axis=(0, 1)), covered


def next_day(counts, events, covered):
    past = Past(counts, events, covered)
    rates = (counts @ day_weights(past.exposure(DAYS))).reshape(-1, len(RATES))
    return past.forecaster(DAYS).per_day(rates) * past.rhythm(DAYS)[DAYS % 7]


@pytest.mark.parametrize("shop", [{}, {"missing": [*range(40, 50), 66, 67, 68]}, {"weekend": 0.3}])
def test_neither_missing_days_nor_a_quiet_weekend_lowers_mondays_forecast(shop):
    forecasts = np.array([next_day(*steady_shop(**shop, seed=seed)) for seed in range(10)])
    assert forecasts.sum(axis=1).mean() == pytest.approx(ORDERS.sum(), rel=0.04)
    assert np.corrcoef(ORDERS, forecasts)[0, 1:].mean() > 0.97


def test_the_backtest_is_of_complete_weeks_and_its_intervals_hold():
    backtest = Past(*steady_shop(missing=[50])).backtest()
    assert not set(backtest["days"]) & set(range(44, 51))
    assert backtest["rmse"]["forecast"] < 0.85 * backtest["rmse"]["last_week"]
    assert abs(backtest["bias"]["forecast"]) < 0.03
    assert 0.9 < backtest["coverage_of_sellers"] < 0.98


def test_a_weeks_forecast_sees_nothing_from_its_first_day_on():
    counts, events, covered = steady_shop()
    changed = np.where(np.arange(DAYS) >= 56, 3 * counts[::-1], counts)
    one, other = Past(counts, events, covered).backtest(), Past(changed, changed.sum(axis=(0, 1)), covered).backtest()
    same = np.equal(one["totals"]["forecast"], other["totals"]["forecast"])
    assert same.tolist() == [day <= 56 for day in one["days"]]


def test_spark_counts_what_the_backtest_is_given(spark):
    rows, first, days = random_sessions(0), START // DAY + 1, 6
    sessions, plain = spark.createDataFrame(rows, SESSION_TABLE), np.zeros((25, 3, days))
    for item, time, action in (event for row in rows for event in zip(*row[1:], strict=True)):
        if 0 <= time // DAY - first < days:
            plain[item, action, time // DAY - first] += 1
    assert (daily_counts(sessions, 25, first, days) == plain).all()
    weights = day_weights(np.ones(days))
    rates = (
        item_rates(sessions, 25, first, weights).groupBy("item").agg(*(F.sum(n).alias(n) for n in RATES)).sort("item")
    )
    expected = [(item, *row.ravel().tolist()) for item, row in enumerate(plain @ weights)]
    assert_approx_df_equality(rates, spark.createDataFrame(expected, rates.schema), 1e-9)
