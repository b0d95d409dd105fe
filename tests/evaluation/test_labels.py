import json

import pytest

from tests.conftest import nextcart

LABELS = [
    {"session": 1, "labels": {"clicks": 8, "orders": list(range(100, 130))}},
    {"session": 2, "labels": {"clicks": 7, "orders": [5, 5]}},
    {"session": "no_list", "labels": {"clicks": 7}},
    {"session": "a_b", "labels": {"clicks": "red hat"}},
]
LISTS = f"""session_type,labels
1_clicks,7 8
1_orders,{" ".join(map(str, range(90, 130)))}
2_clicks,007
2_orders,5 5 5
a_b_clicks,"[""red hat""]"
9_carts,1
"""


def evaluate(folder, lists=LISTS, labels=None):
    (folder / "lists.csv").write_text(lists)
    (folder / "labels.jsonl").write_text(labels or "\n".join(map(json.dumps, LABELS)))
    return nextcart("evaluate", folder / "lists.csv", folder / "labels.jsonl", "--json")


def test_ottos_rules_worked_by_hand(tmp_path):
    scores = json.loads(evaluate(tmp_path).out)
    assert "carts" not in scores
    assert (scores["clicks"], scores["orders"], scores["clicks_mrr"]) == pytest.approx((2 / 4, 11 / 21, 1.5 / 4))
    assert scores["total"] == pytest.approx((0.1 * 2 / 4 + 0.6 * 11 / 21) / 0.7)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"lists": "a,b\n"}, "is not a file of lists"),
        ({"lists": "session_type,labels\n1_clicks\n"}, "Line 2 of"),
        ({"lists": "session_type,labels\n1_views,3\n"}, "of type 'views'"),
        ({"lists": "session_type,labels\n77_clicks,3\n"}, "same sessions"),
        ({"labels": '\n{"session": 1}'}, "Line 2 of"),
    ],
)
def test_a_wrong_file_is_named(tmp_path, files, message):
    finished = evaluate(tmp_path, **files)
    assert finished.status == 2
    assert message in finished.err
