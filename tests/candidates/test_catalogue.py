import math

import pytest

from nextcart.errors import InputError
from nextcart.index.catalogue import catalogue_table
from nextcart.logs.descriptions import descriptions_in, read_items
from nextcart.names import DAY
from nextcart.settings.logs import Input

EVENTS = "item long, time long, category string, price double"


def test_the_newest_description_wins_and_the_file_wins_over_the_log(spark, tmp_path):
    rows = [
        (1, 0, "Hats", 5.0),
        (1, DAY, None, 6.0),
        (1, 2 * DAY, " ", math.nan),
        (2, 0, "Hats", 1.0),
        (3, 0, None, None),
    ]
    events = spark.createDataFrame(rows, EVENTS)
    (tmp_path / "items.csv").write_text(
        'Items\nSKU;Category;Brand;Price\n2;Boots;Acme;"1.299,50 €"\n4;hats;;$1,299\n5;;;1.25e3\n04;x;y;1\n'
    )
    described = descriptions_in(events).unionByName(read_items(spark, str(tmp_path / "items.csv"), Input(), events))
    assert sorted(map(tuple, catalogue_table(described).collect())) == [
        (1, 2, 0, 6),
        (2, 1, 1, 1299.5),
        (3, 0, 0, 0),
        (4, 2, 0, 1299),
        (5, 0, 0, 1250),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("aid,colour\n1,red\n", "no category, brand or price"),
        ("aid,brand\nx1,a\n", "No item of"),
        ("id,brand\n1,a\n", "no item column"),
    ],
)
def test_a_file_of_items_that_cannot_help_is_named(spark, tmp_path, content, message):
    (tmp_path / "items.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        read_items(spark, str(tmp_path / "items.csv"), Input(), spark.createDataFrame([(1, 0, "a", 1.0)], EVENTS))
