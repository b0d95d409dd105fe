"""Training the intent models that read only a prefix's last row of inputs."""

import json
from typing import Any, NamedTuple

import numpy as np

from nextcart.intent.inputs import crossed
from nextcart.intent.prefixes import CUTS, Prefixes
from nextcart.settings.intent import Intent

OLDEST_WEIGHT = 0.2  # Against the newest session's. Shops change.
TREES = {"objective": "binary:logistic", "max_bin": 64, "verbosity": 0}


class Exercise(NamedTuple):
    inputs: np.ndarray
    learnt: Prefixes
    checked: Prefixes
    """Other sessions, which say when to stop."""
    settings: Intent
    seed: int
    threads: int


def fit_logistic(exercise: Exercise) -> str:
    from sklearn.linear_model import LogisticRegression

    rows = exercise.learnt
    model = LogisticRegression(solver="newton-cholesky")
    model.fit(crossed(exercise.inputs[rows.lasts]).astype(np.float64), rows.labels, _weights(rows))
    return json.dumps(model.coef_[0].tolist())


def fit_forest(exercise: Exercise) -> str:
    """XGBoost's random forest: one round of many trees, each on a sample of the rows."""
    forest = {"num_parallel_tree": 100, "eta": 1, "subsample": 0.6, "colsample_bynode": 0.2}
    return _trees(exercise, forest | {"max_depth": 6, "min_child_weight": 3}, rounds=1)


def fit_xgboost(exercise: Exercise) -> str:
    boosting = {"eta": 0.08, "subsample": 0.7, "colsample_bytree": 0.4, "lambda": 20}
    return _trees(exercise, boosting | {"max_depth": 3, "min_child_weight": 5}, rounds=300)


def _trees(exercise: Exercise, parameters: dict[str, Any], rounds: int) -> str:
    import xgboost

    learnt, checked = (
        xgboost.DMatrix(exercise.inputs[rows.lasts], rows.labels, weight=_weights(rows))
        for rows in (exercise.learnt, exercise.checked)
    )
    parameters = TREES | parameters | {"seed": exercise.seed, "nthread": exercise.threads}
    stopping = {"evals": [(checked, "checked")], "early_stopping_rounds": 30, "verbose_eval": False}
    booster = xgboost.train(parameters, learnt, rounds, **stopping)
    return booster[: booster.best_iteration + 1].save_raw("json").decode()


def _weights(rows: Prefixes) -> np.ndarray:
    return rows.weights / CUTS * np.geomspace(OLDEST_WEIGHT, 1, len(rows.weights))
