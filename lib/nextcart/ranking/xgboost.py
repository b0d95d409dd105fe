"""Pairwise ranking by XGBoost's SparkXGBRanker."""

from nextcart.names import LIST_LENGTH
from nextcart.ranking.lesson import Lesson, Trained
from nextcart.ranking.table import FEATURES, GROUP, HANDICAP, LABEL, VALIDATION
from nextcart.settings.schema import Booster


def train_xgboost(lesson: Lesson, settings: Booster) -> Trained:
    from xgboost.spark import SparkXGBRanker

    workers = lesson.workers(lesson.cluster.slots)
    ranker = SparkXGBRanker(
        features_col=FEATURES,
        label_col=LABEL,
        qid_col=GROUP,
        base_margin_col=HANDICAP,
        validation_indicator_col=VALIDATION,
        num_workers=workers,
        objective="rank:pairwise",
        lambdarank_normalization=False,
        lambdarank_score_normalization=False,
        eval_metric=f"ndcg@{LIST_LENGTH}",
        n_estimators=settings.trees,
        early_stopping_rounds=settings.patience,
        learning_rate=settings.learning_rate,
        max_depth=settings.depth,
        colsample_bytree=settings.feature_share,
        reg_lambda=settings.l2,
        max_bin=64,
        random_state=lesson.seed,
        verbose=False,
    )
    booster = ranker.fit(lesson.by_session(workers, vectors=False)).get_booster()
    return Trained(booster[: booster.best_iteration + 1].save_raw("json").decode(), "SparkXGBRanker", workers)
