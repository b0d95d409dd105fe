from collections import Counter

import numpy as np
import pytest

from nextcart.sparse import (
    Rows,
    among,
    blanks,
    fuse,
    locate,
    offsets_of,
    pull,
    slots,
    spread,
    summed,
    top,
    values_of,
    weighted_sums,
)
from tests.samples import as_dicts

WIDTH = 30
pytestmark = pytest.mark.parametrize("seed", range(5))


def random_rows(random, size):
    """Some rows are empty, and many values tie."""
    lengths = random.integers(0, 15, size)
    columns = np.concatenate([random.permutation(WIDTH)[:length] for length in lengths]).astype(np.int32)
    return Rows(offsets_of(lengths), columns, random.integers(1, 6, len(columns)).astype(np.float32))


def test_spread_is_a_matrix_product_over_each_items_first_links(seed):
    random = np.random.default_rng(seed)
    rows, links = random_rows(random, 20), random_rows(random, WIDTH)
    expected = [Counter() for _ in range(20)]
    for sums, row in zip(expected, as_dicts(rows), strict=True):
        for via, weight in row.items():
            sums.update({item: weight * value for item, value in list(as_dicts(links)[via].items())[:4]})
    assert as_dicts(spread(rows, links, WIDTH, first=4)) == expected
    assert (slots(WIDTH) == -1).all()


def test_fuse_adds_rows_scaled_to_their_best(seed):
    random = np.random.default_rng(seed)
    parts = [random_rows(random, 20) for _ in range(2)]
    for row, fused in enumerate(as_dicts(fuse(parts, [2, 0.5], WIDTH))):
        expected = Counter()
        for weight, part in zip([2, 0.5], parts, strict=True):
            scores = as_dicts(part)[row]
            expected.update({item: weight * value / max(scores.values()) for item, value in scores.items()})
        assert fused == pytest.approx(dict(expected))


def test_top_sorts_by_value_and_then_by_column(seed):
    random = np.random.default_rng(seed)
    rows, counts = random_rows(random, 40), random.integers(0, 9, 40)
    ranked = [sorted(row.items(), key=lambda pair: (-pair[1], pair[0])) for row in as_dicts(rows)]
    expected = [row[:count] for row, count in zip(ranked, counts, strict=True)]
    assert [list(row.items()) for row in as_dicts(top(rows, counts))] == expected


def test_looking_columns_up(seed):
    random = np.random.default_rng(seed)
    rows, wanted = random_rows(random, 20), random.integers(WIDTH, size=(20, 6))
    expected = [[row.get(item, -1) for item in items] for row, items in zip(as_dicts(rows), wanted, strict=True)]
    places = locate(rows, Rows.of(wanted, wanted), WIDTH).reshape(20, 6)
    assert np.append(rows.values, -1)[places].tolist() == expected
    assert (values_of(wanted, rows, WIDTH) == np.maximum(expected, 0)).all()
    assert (among(wanted, rows) == (np.array(expected) >= 0)).all()


def test_pull_is_a_dot_product_of_each_wanted_items_first_links(seed):
    random = np.random.default_rng(seed)
    wanted, links, rows = random.integers(WIDTH, size=(20, 6)), random_rows(random, WIDTH), random_rows(random, 20)
    expected = [
        [sum(value * row.get(other, 0) for other, value in list(as_dicts(links)[item].items())[:4]) for item in items]
        for items, row in zip(wanted, as_dicts(rows), strict=True)
    ]
    assert pull(wanted, links, rows, WIDTH, first=4).tolist() == expected
    assert not blanks(WIDTH).any()


def test_grouping_and_summing(seed):
    rows, columns, values = np.random.default_rng(seed).integers(1, 6, (3, 50))
    expected = [Counter() for _ in range(7)]
    for row, column, value in zip(rows, columns, values, strict=True):
        expected[row][column] += value
    assert as_dicts(summed(Rows.grouped(rows, columns, values, 7), WIDTH)) == expected


def test_weighted_sums_of_each_rows_first_columns(seed):
    random = np.random.default_rng(seed)
    rows, matrix = random_rows(random, 20), random.integers(9, size=(WIDTH, 7)).astype(np.float32)
    expected = [sum((w * matrix[c] for c, w in list(row.items())[:3]), np.zeros(7)) for row in as_dicts(rows)]
    np.testing.assert_array_equal(weighted_sums(rows.firsts(3), matrix), expected)


def test_shares_divide_each_row_by_its_sum(seed):
    rows = random_rows(np.random.default_rng(seed), 20)
    assert rows.sums().tolist() == [sum(row.values()) for row in as_dicts(rows)]
    for shares, row in zip(as_dicts(rows.shares()), as_dicts(rows), strict=True):
        assert shares == pytest.approx({column: value / sum(row.values()) for column, value in row.items()})
