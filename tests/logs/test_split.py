import numpy as np
from chispa import assert_df_equality

from nextcart.logs.split import Outline, Plan, history, holdout, outline, plan_split
from nextcart.names import DAY
from nextcart.settings.schema import Split
from tests.samples import SESSION_TABLE, START, random_sessions


def even_log(sessions=10_000, days=100, scale=1.0, buyers=0.0):
    starts = np.linspace(0, days * DAY, sessions).astype(np.int64)
    return Outline(starts, starts + 1, np.full(sessions, 5), np.arange(sessions) % 1000 < 1000 * buyers, scale)


def test_history_stops_at_the_cutoff(spark):
    rows = [(1, [1, 2], [1, 2], [0, 0]), (2, [3, 4, 5], [8, 9, 10], [0, 1, 2]), (3, [6], [10], [0])]
    expected = spark.createDataFrame([rows[0], (2, [3, 4], [8, 9], [0, 1])], SESSION_TABLE)
    assert_df_equality(history(spark.createDataFrame(rows, SESSION_TABLE), 10), expected, ignore_nullable=True)


def test_a_cut_is_labelled_with_the_next_click_and_all_later_carts_and_orders(spark):
    rows = [(1, [9, 9], [1, 99], [0, 0]), (2, [1, 2, 3, 2, 4, 2], [10, 11, 12, 13, 14, 15], [0, 1, 0, 1, 0, 2])]
    cuts = holdout(spark.createDataFrame(rows, SESSION_TABLE), Plan(10, 20, 30, 1.0, 16), seed=0)
    assert sorted(map(tuple, cuts.select("items", "clicks", "carts", "orders").collect())) == [
        ([1], [3], [2], [2]),
        ([1, 2], [3], [2], [2]),
        ([1, 2, 3], [4], [2], [2]),
        ([1, 2, 3, 2], [4], [], [2]),
        ([1, 2, 3, 2, 4], [], [], [2]),
    ]


def test_parts_follow_each_other_in_time_whatever_the_partitions(spark):
    sessions = spark.createDataFrame(random_sessions(0), SESSION_TABLE)
    settings = Split(share=0.4, cuts_per_session=3)
    plan = plan_split(outline(sessions), settings)
    assert plan == plan_split(outline(sessions.repartition(7)), settings)
    cuts = holdout(sessions, plan, seed=0)
    assert_df_equality(
        cuts, holdout(sessions.repartition(7), plan, seed=0), ignore_row_order=True, ignore_nullable=True
    )
    starts = {
        part: [cut.times[0] for cut in cuts.collect() if cut.part == part] for part in ("rankers", "blend", "report")
    }
    assert plan.cutoff <= min(starts["rankers"])
    assert max(starts["rankers"]) < min(starts["blend"]) <= max(starts["blend"]) < min(starts["report"])
    assert cuts.groupBy("owner").count().agg({"count": "max"}).first()[0] == 3


def test_the_holdout_widens_for_few_orders_and_stops_growing_with_the_log():
    assert round(plan_split(even_log(), Split()).cutoff / DAY) == 85
    assert round(plan_split(even_log(buyers=0.02), Split()).cutoff / DAY) == 70
    huge = plan_split(even_log(scale=1000), Split())
    assert (round(huge.cutoff / DAY), huge.cuts_per_session) == (93, 1)
    assert abs(huge.kept_share * 0.071 * 10**7 - Split().cuts) < 2000


def test_stray_times_do_not_move_the_period():
    starts = START + np.r_[-900 * DAY, np.linspace(0, 10 * DAY, 5000), 900 * DAY].astype(np.int64)
    first, last = Outline(starts, starts, starts * 0 + 2, starts * 0, 1.0).period
    assert (round((first - START) / DAY), round((last - START) / DAY)) == (0, 10)
