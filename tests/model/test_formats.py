"""A model of each released format still opens, and gives the lists that it gave when it was stored.

The models were trained on the simulated shop with everything that their format added, and equal weights in the blend.
Never write one of them again.
"""

import json
from dataclasses import asdict
from pathlib import Path

import pytest

from nextcart import Recommender
from nextcart.model.folder import FORMAT

FORMATS = Path(__file__).parent / "formats"


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_stored_model_gives_its_lists(number):
    model = Recommender.load(FORMATS / str(number))
    for example in json.loads((FORMATS / f"{number}.json").read_text()):
        lists = asdict(model.recommend(example["events"]))
        assert lists["purchase_probability"] == pytest.approx(example.get("purchase_probability"), abs=1e-4)
        for action, expected in example["lists"].items():
            # Another processor may round a near tie the other way.
            assert lists[action][:3] == expected[:3]
            assert len(set(lists[action]) & set(expected)) >= len(expected) - 1
