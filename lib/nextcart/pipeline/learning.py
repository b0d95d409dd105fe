"""The stages that make the feature table and train the rankers on it."""

import time

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from nextcart.evaluation.curves import training_curves
from nextcart.index.building import Facts, stored_index
from nextcart.logs.split import PART, RANKERS
from nextcart.model.folder import Recipe, StoredModel
from nextcart.names import Action
from nextcart.pipeline.preparing import HISTORY_INDEX
from nextcart.pipeline.run import Run
from nextcart.ranking.boosters import Lesson, Trained, Trainer
from nextcart.ranking.catboost import train_catboost
from nextcart.ranking.forest import TARGET
from nextcart.ranking.formats import FORMATS
from nextcart.ranking.lightgbm import train_lightgbm
from nextcart.ranking.selection import masked, select_features
from nextcart.ranking.table import EVEN, GROUP, VALIDATION, feature_names, feature_table
from nextcart.ranking.xgboost import train_xgboost
from nextcart.settings.schema import Booster
from nextcart.spark.cluster import Cluster, on_executor
from nextcart.spark.surviving import surviving
from nextcart.storage import Location

TRAINERS: dict[str, Trainer] = {"lightgbm": train_lightgbm, "xgboost": train_xgboost, "catboost": train_catboost}
MIN_GROUPS = 100  # With fewer examples, the first stage ranks better than trees would.
MIN_TARGET_GROUPS = 30
LENDERS = {Action.CLICK: Action.CART, Action.CART: Action.ORDER, Action.ORDER: Action.CART}


def features(run: Run) -> Facts:
    settings, index = run.settings, stored_index(run.work / HISTORY_INDEX, run.settings)
    names = on_executor(run.spark, feature_names, run.sample_of_cuts(), index, settings.candidates)
    run.write(feature_table(run.read("cuts").where(F.col(PART) == RANKERS), index, names, settings), "features")

    table, kept = run.read("features"), settings.rankers.features_per_action
    sizes = F.count_if(EVEN).alias("rows"), F.count_distinct(GROUP).alias("groups")
    counts = table.groupBy(TARGET, VALIDATION).agg(*sizes).collect()
    return {
        "rows": sum(count.rows for count in counts),
        "features": len(names),
        "validation_groups": sum(count.groups for count in counts if count[VALIDATION]),
        "groups": {a.plural: sum(count.groups for count in counts if count[TARGET] == a) for a in Action},
        "names": names,
        "selection": select_features(table, names, kept, settings.seed) if kept else {},
    }


def rankers(run: Run) -> Facts:
    groups = run.facts("features")["groups"]
    if not can_learn(run):
        note = f"The hold-out gave {sum(groups.values())} examples, too few for a ranker. The first stage ranks alone."
        return {"boosters": {}, "targets": {action.plural: action.plural for action in Action}, "notes": [note]}

    models, boosters, notes = {}, {}, []
    for name, settings in run.settings.rankers.boosters().items():
        started = time.perf_counter()
        models[name], trainer, workers = train_booster(run, name, settings)
        _model_file(run, name).write_bytes(models[name].encode())
        seconds = time.perf_counter() - started
        trees = sum(bool(tree.splits) for tree in FORMATS[name].trees(models[name]))
        boosters[name] = {"trainer": trainer, "workers": workers, "trees": trees, "seconds": round(seconds, 2)}
        notes.append(
            f"{name}: {trees} trees in {seconds:.0f} s on {workers} worker{'s' * (workers > 1)}, by {trainer}."
        )
    targets = {action.plural: _ranked_as(action, groups).plural for action in Action}
    notes += [
        f"Too few {own} to learn from: they borrow the ranker of {lent}."
        for own, lent in targets.items()
        if own != lent
    ]
    return {"boosters": boosters, "targets": targets, "curves": training_curves(_table(run), models), "notes": notes}


def can_learn(run: Run) -> bool:
    table = run.facts("features")
    groups = sum(table["groups"].values())
    return groups >= MIN_GROUPS and 0 < table["validation_groups"] < groups


def train_booster(run: Run, name: str, settings: Booster) -> Trained:
    def attempt() -> Trained:
        table = run.facts("features")
        lesson = Lesson(
            _table(run), table["rows"], sum(table["groups"].values()), Cluster.of(run.spark), run.settings.seed
        )
        return TRAINERS[name](lesson, settings)

    return surviving(run.spark, name, attempt)


def draft_model(run: Run, index: str, weights: dict[str, dict[str, float]], version: str = "draft") -> StoredModel:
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
    boosters = {name: _model_file(run, name).read_bytes().decode() for name in trained["boosters"]}
    return StoredModel(version, recipe, stored_index(run.work / index, run.settings), boosters)


def _table(run: Run) -> DataFrame:
    table, facts = run.read("features"), run.facts("features")
    return masked(table, facts["names"], facts["selection"]) if facts["selection"] else table


def _model_file(run: Run, booster: str) -> Location:
    return run.work / "rankers" / FORMATS[booster].file


def _ranked_as(action: Action, groups: dict[str, int]) -> Action:
    """The action itself if it has enough examples, or else the nearest that has."""
    return next(a for a in (action, LENDERS[action], *Action) if groups[a.plural] >= MIN_TARGET_GROUPS)
