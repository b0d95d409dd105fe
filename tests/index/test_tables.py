import os

import pyarrow as pa
import pytest

from nextcart.errors import InputError
from nextcart.index.ids import ItemIds
from nextcart.index.tables import StoredTable, unpacked_column
from nextcart.index.writing import write_table
from nextcart.storage import Location


@pytest.fixture
def stored(spark, tmp_path, monkeypatch):
    monkeypatch.setenv("NEXTCART_CACHE", str(tmp_path / "cache"))
    rows = [(3, 0.5, b"three"), (0, 1.5, b""), (1, 2.5, b"one")]
    frame = spark.createDataFrame(rows, "item int, size float, name binary").repartition(3)
    write_table(frame, Location.of(tmp_path / "table"), rows=5, days=7)
    return StoredTable.at(Location.of(tmp_path / "table"))


def test_shards_become_arrays_in_row_order_and_are_fetched_once(stored):
    stored.open()
    stored.location.delete()
    table = stored.open()
    assert (table["size"].tolist(), table.facts) == ([1.5, 2.5, 0, 0.5, 0], {"days": 7})
    assert (table.offsets("name", 1).tolist(), table.packed("name", "u1").tobytes()) == (
        [0, 0, 3, 3, 8, 8],
        b"onethree",
    )


def test_a_damaged_shard_is_named(stored):
    shard = stored.location / next(iter(stored.shards))
    shard.write_bytes(shard.read_bytes()[:-10])
    with pytest.raises(InputError, match=f"{shard.name} is damaged"):
        stored.open()


def test_a_table_that_is_long_unused_leaves_the_cache(stored, tmp_path):
    stored.open()
    (old,) = [folder for folder in (tmp_path / "cache" / "tables").iterdir() if folder.is_dir()]
    os.utime(old, (0, 0))
    StoredTable(stored.location, 6, stored.shards, {}).open()
    assert not old.exists()


@pytest.mark.parametrize(
    ("kind", "known", "asked", "numbers"),
    [
        ("long", [0, 7, 2**53 + 1], [2**53, 2**53 + 1, 0], [-1, 2, 0]),
        ("long", [0, 7, 2**53 + 1], ["007", "7", "x", "9" * 19], [-1, 1, -1, -1]),
        ("string", ["007", "7", "é"], [7, 8], [1, -1]),
        ("string", ["007", "7", "é"], ["é", "007"], [2, 0]),
    ],
)
def test_ids(spark, tmp_path, kind, known, asked, numbers):
    frame = spark.createDataFrame(list(enumerate(known)), f"item int, id {kind}")
    ids = ItemIds(write_table(frame, Location.of(tmp_path / "ids"), len(known)).open())
    assert ids.numbers(pa.array(asked)).tolist() == numbers
    assert ids.ids([2, 0]).to_pylist() == [known[2], known[0]]


@pytest.mark.parametrize("kind", [pa.binary(), pa.large_binary()])
def test_a_slice_of_a_packed_column_unpacks_to_its_own_rows(kind):
    offsets, content = unpacked_column(pa.array([b"a"] * 20 + [b"bc", b"", b"d", b"e"], kind)[20:23])
    assert (offsets.tolist(), content.tobytes()) == ([0, 2, 2, 3], b"bcd")
