"""PairLogit by CatBoost's Python package, in one task: its Spark package has no ranker."""

import tempfile
from functools import partial
from pathlib import Path

from nextcart.names import LIST_LENGTH
from nextcart.ranking.lesson import Lesson, Trained
from nextcart.ranking.table import Examples
from nextcart.settings.schema import Booster


def train_catboost(lesson: Lesson, settings: Booster) -> Trained:
    fit = partial(_fit, settings, lesson.seed, lesson.cluster.cores_per_executor)
    return Trained(lesson.in_one_task(fit), "CatBoost's Python package", 1)


def _fit(settings: Booster, seed: int, threads: int, table: Examples) -> str:
    import catboost

    ranker = catboost.CatBoostRanker(
        loss_function="PairLogit",
        eval_metric=f"NDCG:top={LIST_LENGTH}",
        iterations=settings.trees,
        early_stopping_rounds=settings.patience,
        learning_rate=settings.learning_rate,
        depth=settings.depth,
        rsm=settings.feature_share,
        l2_leaf_reg=settings.l2,
        leaf_estimation_iterations=1,
        border_count=63,
        random_seed=seed,
        thread_count=threads,
        allow_writing_files=False,
        verbose=False,
    )
    learnt, checked = (
        catboost.Pool(rows.features, rows.labels, group_id=rows.groups, baseline=rows.handicaps)
        for rows in table.parted()
    )
    ranker.fit(learnt, eval_set=checked)
    with tempfile.TemporaryDirectory() as folder:
        ranker.save_model(f"{folder}/model.json", format="json")
        return Path(folder, "model.json").read_text()
