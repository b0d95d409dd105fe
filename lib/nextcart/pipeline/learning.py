"""The stages that make the feature table and train the rankers on it."""

from pyspark.sql import functions as F

from nextcart.index.building import Facts, stored_index
from nextcart.logs.split import PART, RANKERS
from nextcart.model.folder import Recipe, StoredModel
from nextcart.names import Action
from nextcart.pipeline.preparing import HISTORY_INDEX
from nextcart.pipeline.run import Run
from nextcart.ranking.boosters import Lesson, Trainer
from nextcart.ranking.forest import TARGET
from nextcart.ranking.formats import FORMATS
from nextcart.ranking.lightgbm import train_lightgbm
from nextcart.ranking.table import GROUP, VALIDATION, feature_names, feature_table
from nextcart.ranking.xgboost import train_xgboost
from nextcart.spark.cluster import Cluster, on_executor

TRAINERS: dict[str, Trainer] = {"lightgbm": train_lightgbm, "xgboost": train_xgboost}
MIN_GROUPS = 100  # With fewer examples, the first stage ranks better than trees would.
MIN_TARGET_GROUPS = 30
LENDERS = {Action.CLICK: Action.CART, Action.CART: Action.ORDER, Action.ORDER: Action.CART}


def features(run: Run) -> Facts:
    index = stored_index(run.work / HISTORY_INDEX, run.settings)
    names = on_executor(run.spark, feature_names, run.sample_of_cuts(), index, run.settings.candidates)
    run.write(feature_table(run.read("cuts").where(F.col(PART) == RANKERS), index, names, run.settings), "features")
    counts = (
        run.read("features")
        .groupBy(TARGET, VALIDATION)
        .agg(F.count("*").alias("rows"), F.count_distinct(GROUP).alias("groups"))
        .collect()
    )
    return {
        "rows": sum(count.rows for count in counts),
        "features": len(names),
        "validation_groups": sum(count.groups for count in counts if count[VALIDATION]),
        "groups": {a.plural: sum(count.groups for count in counts if count[TARGET] == a) for a in Action},
        "names": names,
    }


def rankers(run: Run) -> Facts:
    table = run.facts("features")
    groups = sum(table["groups"].values())
    if groups < MIN_GROUPS or not 0 < table["validation_groups"] < groups:
        note = f"The hold-out gave {groups} examples, too few for a ranker, so lists are in the first stage's order."
        return {"boosters": {}, "targets": {action.plural: action.plural for action in Action}, "notes": [note]}

    boosters, notes = {}, []
    for name, settings in run.settings.rankers.boosters().items():
        lesson = Lesson(run.read("features"), table["rows"], groups, Cluster.of(run.spark), run.settings.seed)
        trained = TRAINERS[name](lesson, settings)
        (run.work / "rankers" / FORMATS[name].file).write_bytes(trained.model.encode())
        trees = sum(bool(tree.splits) for tree in FORMATS[name].trees(trained.model))
        boosters[name] = {"trainer": trained.trainer, "workers": trained.workers, "trees": trees}
        notes.append(
            f"{name}: {trees} trees on {trained.workers} worker{'s' * (trained.workers > 1)}, by {trained.trainer}."
        )
    targets = {action.plural: _ranked_as(action, table["groups"]).plural for action in Action}
    notes += [
        f"Too few {own} to learn from: they borrow the ranker of {lent}."
        for own, lent in targets.items()
        if own != lent
    ]
    return {"boosters": boosters, "targets": targets, "notes": notes}


def draft_model(run: Run, index: str, weights: dict[str, dict[str, float]], version: str = "draft") -> StoredModel:
    """The trained rankers over one of the run's two indexes."""
    trained = run.facts("rankers")
    recipe = Recipe(
        input=run.settings.input,
        candidates=run.settings.candidates,
        features=run.facts("features")["names"],
        targets=trained["targets"],
        weights=weights,
    )
    boosters = {name: (run.work / "rankers" / FORMATS[name].file).read_bytes().decode() for name in trained["boosters"]}
    return StoredModel(version, recipe, stored_index(run.work / index, run.settings), boosters)


def _ranked_as(action: Action, groups: dict[str, int]) -> Action:
    """The action itself if it has enough examples, or else the nearest that has."""
    return next(a for a in (action, LENDERS[action], *Action) if groups[a.plural] >= MIN_TARGET_GROUPS)
