import pytest

from nextcart.errors import InputError
from nextcart.names import HOUR
from nextcart.settings.layers import assignment_layer, file_layer, load_settings
from nextcart.settings.schema import Settings


def test_the_default_preset_has_the_graph_both_rankers_and_the_usual_views():
    settings = load_settings()
    assert settings.graph.enabled
    assert {"lightgbm", "xgboost"} <= settings.rankers.enabled_ones().keys()
    views = settings.covisit.views
    assert views["all"].top == 20
    assert views["click_to_click"].within == 12 * HOUR
    assert {views[name].within for name in ("click_to_buy", "cart_to_cart", "cart_to_order", "order_to_order")} == {
        24 * HOUR
    }


def test_an_assignment_wins_over_a_file_which_wins_over_the_preset(tmp_path):
    (tmp_path / "mine.toml").write_text("\ufeffseed = 1\r\ngraph.enabled = true\r\n[covisit.views.all]\r\ntop = 7\r\n")
    assignments = ["seed=2", "input.columns.item=the thing", "input.actions.cart=3", "covisit.views.next.enabled=false"]
    settings = load_settings("fast", file_layer(str(tmp_path / "mine.toml")), assignment_layer(assignments))
    assert (settings.seed, settings.graph.enabled, list(settings.rankers.enabled_ones())) == (2, True, ["perceptron"])
    assert (settings.covisit.views["all"].top, settings.covisit.views["all"].once) == (7, True)
    assert (settings.input.columns.item, settings.input.actions.cart) == ("the thing", ["3"])
    assert "next" not in settings.covisit.views


def test_settings_survive_json():
    settings = load_settings("default", assignment_layer(["split.cutoff=2024-03-04", "covisit.views.all.within=1.5s"]))
    assert Settings.model_validate(settings.model_dump(mode="json")) == settings


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("sede=1", "There is no setting sede"),
        ("seed", "KEY=VALUE"),
        ("rankers.lightgbm.leaves=65", "rankers.lightgbm.leaves cannot be 65"),
        ("covisit.views.all.within=12", "such as 30s"),
        ("covisit.views.all.from=wish", "'click', 'cart' or 'order'"),
        ("split.cutoff=soon", "split.cutoff cannot be 'soon'"),
    ],
)
def test_a_wrong_setting_is_named(assignment, message):
    with pytest.raises(InputError, match=message):
        load_settings("default", assignment_layer([assignment]))


def test_a_wrong_preset_or_file_is_named(tmp_path):
    with pytest.raises(InputError, match="Choose from: default, fast"):
        load_settings("quick")
    (tmp_path / "bad.toml").write_text("seed: 1")
    with pytest.raises(InputError, match=r"bad.toml is not a TOML file.*line 1"):
        file_layer(str(tmp_path / "bad.toml"))
