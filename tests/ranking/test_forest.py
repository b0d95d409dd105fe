import catboost
import lightgbm
import numpy as np
import pytest
import xgboost

from nextcart.names import Action
from nextcart.ranking.forest import Forest
from nextcart.ranking.formats import BOOSTERS


def awkward_rows(seed, size=3000):
    """Values that sit on thresholds, missing values, and the target last."""
    random = np.random.default_rng(seed)
    rows = np.c_[random.normal(size=(size, 3)), random.integers(-2, 3, (size, 2)), random.integers(3, size=size)]
    labels = (np.sin(3 * rows[:, 0]) + rows[:, 1] * (rows[:, -1] - 1) + rows[:, 3] * rows[:, 2] > 0.5).astype(int)
    rows[random.random(size) < 0.2, 1] = np.nan
    return rows.astype(np.float32), labels


def our_scores(name, model, rows):
    forest = Forest.of(BOOSTERS[name](model), target=rows.shape[1] - 1)
    scores = forest.scores(np.ascontiguousarray(rows[:, :-1].T), list(Action))
    return scores[rows[:, -1].astype(int), np.arange(len(rows))]


def on_the_thresholds(name, model, rows):
    rows = rows.copy()
    splits = [split for tree in BOOSTERS[name](model) for split in tree.splits if split.feature < 5]
    for row, split in enumerate(splits[: len(rows) // 3]):
        with np.errstate(over="ignore"):
            rows[2 * row : 2 * row + 2, split.feature] = (
                split.threshold,
                np.nextafter(split.threshold, np.float32("inf")),
            )
    rows[::11, 0] = np.nan  # A feature that training never saw missing.
    return np.clip(rows, -1e30, 1e30)


@pytest.mark.parametrize(("seed", "leaves"), [(0, 2), (1, 32), (2, 64)])
def test_lightgbm(seed, leaves):
    rows, labels = awkward_rows(seed)
    settings = {"objective": "lambdarank", "num_leaves": leaves, "min_data_in_leaf": 2, "verbosity": -1}
    booster = lightgbm.train(settings, lightgbm.Dataset(rows, labels, group=[30] * 100), 30)
    rows = on_the_thresholds("lightgbm", booster.model_to_string(), rows)
    np.testing.assert_allclose(
        our_scores("lightgbm", booster.model_to_string(), rows), booster.predict(rows), atol=1e-5
    )


@pytest.mark.parametrize(("seed", "depth"), [(0, 1), (1, 5), (2, 6)])
def test_xgboost(seed, depth):
    rows, labels = awkward_rows(seed)
    settings = {"objective": "rank:pairwise", "max_depth": depth, "min_child_weight": 0}
    booster = xgboost.train(settings, xgboost.DMatrix(rows, labels, group=[30] * 100), 30)
    model = booster.save_raw("json").decode()
    rows = on_the_thresholds("xgboost", model, rows)
    np.testing.assert_allclose(our_scores("xgboost", model, rows), booster.inplace_predict(rows), atol=1e-5)


@pytest.mark.parametrize(("seed", "depth"), [(0, 1), (1, 6)])
def test_catboost(seed, depth, tmp_path):
    rows, labels = awkward_rows(seed)
    booster = catboost.CatBoostRanker(
        30, depth=depth, loss_function="PairLogit", verbose=False, allow_writing_files=False
    )
    booster.fit(rows, labels, group_id=np.arange(3000) // 30).save_model(tmp_path / "model", format="json")
    model = (tmp_path / "model").read_text()
    rows = on_the_thresholds("catboost", model, rows)
    np.testing.assert_allclose(our_scores("catboost", model, rows), booster.predict(rows), atol=1e-5)
