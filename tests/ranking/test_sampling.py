import pytest

from nextcart.names import Action
from nextcart.ranking.sampling import Sampler
from nextcart.settings.layers import load_settings


def test_rare_actions_keep_all_their_cuts_and_clicks_fill_the_rest():
    settings = load_settings("default", {"rankers": {"max_rows": 100_000, "oversampling": {"order": 2}}})
    sampler = Sampler.within_limit({Action.CLICK: 100_000, Action.CART: 200, Action.ORDER: 250}, settings)
    assert list(sampler.cuts.values()) == pytest.approx([1, 1, 80_000 / (100_000 * 25)])
