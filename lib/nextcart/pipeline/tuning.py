"""An Optuna search over the rankers' settings, scored on the blend's part of the hold-out."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import optuna
import tomli_w

from nextcart.errors import InputError
from nextcart.evaluation.holdout import Scored
from nextcart.evaluation.scorecard import total_recall
from nextcart.logs.split import BLEND
from nextcart.pipeline.blending import scored_parts
from nextcart.pipeline.learning import can_learn, draft_model, train_ranker
from nextcart.pipeline.preparing import HISTORY_INDEX
from nextcart.pipeline.run import Run
from nextcart.pipeline.training import run_stages
from nextcart.progress import console
from nextcart.ranking.blend import new_study
from nextcart.settings.layers import overlay
from nextcart.settings.schema import Booster, Ranker
from nextcart.spark.session import job_settings
from nextcart.storage import Location

HEADER = "# Written by nextcart tune. Use it with --config.\n\n"


def tune(run: Run, trials: int, given: Mapping[str, Any], out: Location) -> None:
    """Write the settings that were given, with the best ones found for each ranker."""
    if out.exists() and not (out.is_file() and out.head(len(HEADER)) == HEADER.encode()):
        raise InputError(f"{out} exists, and nextcart tune did not write it. Choose another --out.")
    run_stages(run, until="rankers")
    if not can_learn(run.facts("features")):
        raise InputError("The log is too small to train a ranker on, so there is nothing to tune.")
    with job_settings(run.spark), run.claimed():
        best = {name: _search(run, name, start, trials) for name, start in run.settings.rankers.enabled_ones().items()}
    out.write_bytes((HEADER + tomli_w.dumps(overlay(given, {"rankers": best}))).encode())


def _search(run: Run, name: str, start: Ranker, trials: int) -> dict[str, Any]:
    draft = draft_model(run, HISTORY_INDEX, weights={})

    def recall(model: str) -> float:
        tuning = Scored.by_action(scored_parts(run, replace(draft, rankers={name: model}), [BLEND], "trial"), BLEND)
        return total_recall(tuning, {action: scored.scores[name] for action, scored in tuning.items()})

    def objective(trial: optuna.Trial) -> float:
        changes = _booster_trial(trial) if isinstance(start, Booster) else _perceptron_trial(trial)
        trial.set_user_attr("changes", changes)
        score = recall(train_ranker(run, name, start.model_copy(update=changes)).model)
        console.print(f"{name} trial {trial.number + 1} of {trials}: recall {score:.4f}")
        return score

    study, before = new_study(run.settings.seed), recall(draft.rankers[name])
    study.optimize(objective, n_trials=trials)
    console.print(f"{name}: recall {before:.4f} as it was, {study.best_value:.4f} at best")
    return start.model_dump() | (study.best_trial.user_attrs["changes"] if study.best_value > before else {})


def _booster_trial(trial: optuna.Trial) -> dict[str, Any]:
    return {
        "learning_rate": trial.suggest_float("learning_rate", 0.02, 0.4, log=True),
        "leaves": 2 ** trial.suggest_int("depth", 3, 6),
        "feature_share": trial.suggest_float("feature_share", 0.1, 1),
        "l2": trial.suggest_float("l2", 0.1, 300, log=True),
    }


def _perceptron_trial(trial: optuna.Trial) -> dict[str, Any]:
    width = 2 ** trial.suggest_int("width", 4, 7)
    return {
        "learning_rate": trial.suggest_float("learning_rate", 0.001, 0.02, log=True),
        "units": [width, width // 2],
        "epochs": trial.suggest_int("epochs", 2, 20, log=True),
        "decay": trial.suggest_float("decay", 0.01, 3, log=True),
    }
