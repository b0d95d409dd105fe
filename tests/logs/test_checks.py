import json

import numpy as np
import pytest

from nextcart.logs.activity import Activity
from nextcart.logs.checks import collapses, missing_days
from nextcart.names import HOUR
from tests.conftest import nextcart

FIRST_HOUR = 24 * 19_723  # 2024-01-01


def activity(counts, extra=()):
    """From counts by hour and action."""
    rows = [(FIRST_HOUR + hour, action, counts[hour, action]) for hour, action in zip(*np.nonzero(counts), strict=True)]
    return Activity.of(*np.array([*rows, *extra]).T)


def month():
    return np.tile([100, 10, 3], (30 * 24, 1))


def test_a_steady_month_with_quiet_nights_has_no_finding():
    counts = month() * (np.arange(30 * 24) % 24 > 7)[:, None]
    assert not [*missing_days(activity(counts)), *collapses(activity(counts))]
    assert activity(counts).covered[1:].tolist() == [1] * 29


def test_missing_days_and_a_collapse_are_dated():
    counts = month()
    counts[4 * 24 : 6 * 24 + 12] = 0
    counts[25 * 24 :, 2] = 0
    (missing,), (collapse,) = missing_days(activity(counts)), collapses(activity(counts))
    assert (missing.number, missing.examples) == (2, ["2024-01-05 to 2024-01-06"])
    assert (collapse.number, collapse.examples) == (5, ["2024-01-26 to 2024-01-30"])
    assert "orders collapse" in collapse.message
    assert activity(counts).covered[3:8].tolist() == [1, 0, 0, 0.5, 1]


def test_strays_are_few_and_far():
    period, last = activity(month()).period, FIRST_HOUR + 30 * 24
    assert activity(month(), [(0, 0, 3), (FIRST_HOUR - 24 * 75, 0, 4), (last + 24 * 400, 0, 1)]).period == period
    assert activity(month(), [(last + 48, 0, 1)]).period[1] == (last + 49) * HOUR - 1
    assert activity(month(), [(FIRST_HOUR - 24 * 75, 0, 500)]).period[0] == (FIRST_HOUR - 24 * 75) * HOUR


TAOBAO = ["--set", 'input.header=["user", "item", "category", "action", "time"]']


@pytest.mark.parametrize(
    ("words", "actions", "counts", "findings"),
    [
        (["data/otto-sample/train.jsonl"], [800, 52, 10], {"sessions": 20, "items": 527}, {"too_little_data": 20}),
        (["inputs/otto-compact.parquet"], [800, 52, 10], {"sessions": 20, "items": 527}, {}),
        (
            ["data/merch-store/export.csv.gz"],
            [153_291, 17_206, 7501],
            {"sessions": 48_665, "items": 427},
            {"duplicates": 1290},
        ),
        (["inputs/retailrocket-no-session.csv"], [4348, 368, 284], {"sessions": 674, "items": 3720}, {}),
        (["inputs/taobao-no-header.csv", *TAOBAO], [18_058, 1050, 375], {}, {"unknown_actions": 517, "stray_times": 3}),
        (["inputs/yoochoose-tabs.txt"], [20_000, 0, 0], {"sessions": 5026, "items": 2385}, {"no_actions": 20_000}),
        (["inputs/ga4-export.parquet"], [12_125, 3394, 57], {}, {}),
    ],
)
def test_real_logs(spark, shared, words, actions, counts, findings):
    found = json.loads(nextcart("check", shared / words[0], *words[1:], "--json").out)
    assert (list(found["actions"].values()), found["events"]) == (actions, sum(actions))
    assert counts.items() <= found.items()
    assert findings.items() <= {each["kind"]: each["count"] for each in found["findings"]}.items()
    assert found["rows_read"] == found["rows_used"] + found["rows_set_aside"]
    messages = " ".join(each["message"] for each in found["findings"])
    assert ("merch-store" in words[0]) == ("orders collapse" in messages and "2021-01-26" in messages)
    assert ("ga4" in words[0]) == ("page_view" in messages)
