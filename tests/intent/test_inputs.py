import math

import numpy as np
import pandas as pd
import pytest

from nextcart.intent.inputs import STEP, Encoding, steps_of
from nextcart.intent.knowledge import PRIOR_VISITS, STATISTICS, Records
from nextcart.intent.prefixes import Material
from tests.samples import NO_DESCRIPTIONS, START, as_sessions, random_sessions


def material(rows, descriptions=NO_DESCRIPTIONS):
    sessions = as_sessions(rows)
    return Material.of(sessions, Records(sessions, descriptions), ended=False, seed=0)


def before_order(row):
    return row[1][: [*row[3], 2].index(2)]


@pytest.mark.parametrize("seed", range(3))
def test_an_items_buying_rate_is_that_of_the_sessions_that_had_ended(seed):
    rows, moment = random_sessions(seed, longest=6), START + 400_000_000
    known = Records(as_sessions(rows), NO_DESCRIPTIONS).known(np.arange(25), np.full(25, moment))
    visits = [(item, 2 in row[3]) for row in rows if row[2][-1] < moment for item in set(before_order(row))]
    usual = (sum(buys for _, buys in visits) + 1) / (len(visits) + 1)
    for item in range(25):
        own = [buys for visited, buys in visits if visited == item]
        lift = (sum(own) + PRIOR_VISITS * usual) / (len(own) + PRIOR_VISITS) / usual
        assert known.statistics[item, STATISTICS.index("buyers")] == pytest.approx(math.log(lift), abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_each_event_is_described_by_those_up_to_it(seed):
    rows = [row for row in random_sessions(seed, longest=8) if 2 not in row[3]]
    sessions = as_sessions(rows)
    known = Records(sessions, NO_DESCRIPTIONS).known(sessions.items, sessions.times)
    known = known._replace(categories=sessions.items % 3)
    steps = steps_of(sessions, known).view(STEP)[:, 0]
    for (_, items, times, actions), first in zip(rows, sessions.offsets, strict=False):
        for count in range(1, len(items) + 1):
            seen, facts, step = items[:count], known.statistics[first : first + count], steps[first + count - 1]
            expected = {
                "items": math.log(len(set(seen))),
                "categories": math.log(len({item % 3 for item in seen})),
                "carts": math.log1p(sum(actions[:count])),
                "carted_items": math.log1p(len({item for item, cart in zip(seen, actions, strict=False) if cart})),
                "visits_to_item": math.log(seen.count(seen[-1])),
                "seconds": math.log1p((times[count - 1] - times[0]) / 1000),
                "longest_gap": math.log1p(max(np.diff(times[:count]), default=0) / 1000),
                "price_missing": 1,
            }
            assert {name: step[name] for name in expected} == pytest.approx(expected, abs=1e-5)
            for name, plain in {"mean": facts.mean(0), "highest": facts.max(0), "lowest": facts.min(0)}.items():
                assert step[name][:-1] == pytest.approx(plain, abs=1e-5)


def test_nothing_after_a_prefix_reaches_its_inputs():
    """Not its own order, nor a description that came with it, nor what other sessions did meanwhile."""
    others, start = random_sessions(0, longest=5), START + 300_000_000
    times = [start, start + 1000, start + 2000]
    browsing, buying = (9, [3, 4, 4], times, [0, 1, 0]), (9, [3, 4, 4], times, [0, 1, 2])
    priced = pd.DataFrame([{"item": 4, "time": times[2], "category": "sold", "brand": None, "price": 9.0}])
    rewritten = [row if row[2][-1] < start else (*row[:3], [2] * len(row[1])) for row in others]
    one, other = material([browsing, *others]), material([buying, *rewritten], priced)
    assert one.steps[:2] == pytest.approx(other.steps[:2], abs=1e-6)
    assert not other.known.categories[:2].any()
    assert (one.prefixes.labels[0], other.prefixes.labels[0]) == (False, True)


def test_no_prefix_holds_an_order():
    rows = random_sessions(1, longest=9)
    prefixes = material(rows).prefixes
    assert 0 < prefixes.labels.mean() < 1
    for owner, length, label in zip(
        prefixes.owners, prefixes.lasts - prefixes.firsts + 1, prefixes.labels, strict=True
    ):
        assert 2 not in rows[owner][3][:length]
        assert label == (2 in rows[owner][3][length:])


def test_scaling_is_of_the_training_rows_and_a_missing_group_has_its_own_column():
    described = pd.DataFrame(
        {"item": [0, 1], "time": None, "category": ["a", "b"], "brand": None, "price": [5.0, None]}
    )
    steps, known, _ = material(random_sessions(2, longest=9), described)
    encoding = Encoding.fitted(steps[:50], known.take(np.arange(50)))
    inputs, width = encoding.inputs(steps, known), steps.shape[1]
    low, high = steps[:50].min(axis=0), steps[:50].max(axis=0)
    scaled = np.where(high > low, (steps - low) / np.where(high > low, high - low, 1), 0).clip(0, 1)
    assert inputs[:, :width] == pytest.approx(scaled, abs=1e-6)
    assert (inputs[:, width : width + 3] == np.eye(3)[known.categories]).all()
    assert set(known.categories) == {0, 1, 2}
