"""The stages that make the feature table and train the rankers on it."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from pyspark.sql import functions as F

from nextcart.evaluation.curves import training_curves
from nextcart.index.building import Facts, stored_index
from nextcart.logs.split import PART, RANKERS
from nextcart.model.folder import Recipe, StoredModel
from nextcart.names import Action
from nextcart.pipeline.preparing import HISTORY_INDEX
from nextcart.pipeline.run import Run
from nextcart.ranking.catboost import train_catboost
from nextcart.ranking.forest import TARGET
from nextcart.ranking.formats import BOOSTERS, RANKER_FILES
from nextcart.ranking.lesson import Lesson, Trained
from nextcart.ranking.lightgbm import train_lightgbm
from nextcart.ranking.selection import select_features
from nextcart.ranking.softmax import train_perceptron
from nextcart.ranking.table import GROUP, VALIDATION, Selection, feature_names, feature_table
from nextcart.ranking.xgboost import train_xgboost
from nextcart.settings.schema import Ranker
from nextcart.spark.cluster import Cluster, on_executor
from nextcart.spark.surviving import surviving
from nextcart.storage import Location

TRAINERS: dict[str, Callable[[Lesson, Any], Trained]] = {
    "perceptron": train_perceptron,
    "lightgbm": train_lightgbm,
    "xgboost": train_xgboost,
    "catboost": train_catboost,
}
MIN_GROUPS = 100  # With fewer examples, the first stage ranks better than trees would.
MIN_TARGET_GROUPS = 30
LENDERS = {Action.CLICK: Action.CART, Action.CART: Action.ORDER, Action.ORDER: Action.CART}


def features(run: Run) -> Facts:
    settings, index = run.settings, stored_index(run.work / HISTORY_INDEX, run.settings)
    names = on_executor(run.spark, feature_names, run.sample_of_cuts(), index, settings.candidates)

    def written(selection: Selection) -> Facts:
        cuts = run.read("cuts").where(F.col(PART) == RANKERS)
        run.write(feature_table(cuts, index, names, selection, settings), "features")
        groups = (run.work / "features").read_parquet([GROUP, TARGET, VALIDATION]).to_pandas()
        rows, groups = len(groups), groups.drop_duplicates()
        return {
            "rows": rows,
            "features": len(names),
            "validation_groups": int(groups[VALIDATION].sum()),
            "groups": {action.plural: int((groups[TARGET] == action).sum()) for action in Action},
            "names": names,
            "selection": selection,
        }

    table = written({})
    if (count := settings.rankers.features_per_action) and can_learn(table):
        return written(_lesson(run, table).in_one_task(partial(select_features, names, count, settings.seed)))
    return table


def rankers(run: Run) -> Facts:
    table = run.facts("features")
    groups = table["groups"]
    if not can_learn(table):
        note = f"The hold-out gave {sum(groups.values())} examples, too few for a ranker. The first stage ranks alone."
        return {"rankers": {}, "targets": {action.plural: action.plural for action in Action}, "notes": [note]}

    boosters, trained, notes = {}, {}, []
    for name, settings in run.settings.rankers.enabled_ones().items():
        started = time.perf_counter()
        model, trainer, workers = train_ranker(run, name, settings)
        _model_file(run, name).write_bytes(model.encode())
        seconds, size = time.perf_counter() - started, ""
        trained[name] = {"trainer": trainer, "workers": workers, "seconds": round(seconds, 2)}
        if name in BOOSTERS:
            boosters[name] = [tree for tree in BOOSTERS[name](model) if tree.splits]
            trained[name]["trees"], size = len(boosters[name]), f"{len(boosters[name])} trees in "
        notes.append(f"{name}: {size}{seconds:.0f} s on {workers} worker{'s' * (workers > 1)}, by {trainer}.")
    targets = {action.plural: _ranked_as(action, groups).plural for action in Action}
    notes += [
        f"Too few {own} to learn from: they borrow the ranker of {lent}."
        for own, lent in targets.items()
        if own != lent
    ]
    curves = _lesson(run, table).in_one_task(partial(training_curves, boosters)) if boosters else {}
    return {"rankers": trained, "targets": targets, "curves": curves, "notes": notes}


def can_learn(table: Facts) -> bool:
    groups = sum(table["groups"].values())
    return groups >= MIN_GROUPS and 0 < table["validation_groups"] < groups


def train_ranker(run: Run, name: str, settings: Ranker) -> Trained:
    return surviving(run.spark, name, lambda: TRAINERS[name](_lesson(run, run.facts("features")), settings))


def draft_model(run: Run, index: str, weights: dict[str, dict[str, float]]) -> StoredModel:
    """The trained rankers over one of the run's two indexes."""
    table, trained = run.facts("features"), run.facts("rankers")
    recipe = Recipe(
        input=run.settings.input,
        candidates=run.settings.candidates,
        features=table["names"],
        selection=table["selection"],
        targets=trained["targets"],
        weights=weights,
    )
    models = {name: _model_file(run, name).read_bytes().decode() for name in trained["rankers"]}
    return StoredModel("draft", recipe, stored_index(run.work / index, run.settings), models)


def _lesson(run: Run, table: Facts) -> Lesson:
    size = table["rows"], sum(table["groups"].values())
    return Lesson(run.spark, run.work / "features", *size, Cluster.of(run.spark), run.settings.seed)


def _model_file(run: Run, ranker: str) -> Location:
    return run.work / "rankers" / RANKER_FILES[ranker]


def _ranked_as(action: Action, groups: dict[str, int]) -> Action:
    """The action itself if it has enough examples, or else the nearest that has."""
    return next(a for a in (action, LENDERS[action], *Action) if groups[a.plural] >= MIN_TARGET_GROUPS)
