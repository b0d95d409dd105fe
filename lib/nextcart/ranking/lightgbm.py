"""LambdaRank by SynapseML, or by LightGBM's own package where SynapseML has no build."""

import platform
from functools import partial
from typing import Any

from pyspark.sql import SparkSession

from nextcart.names import LIST_LENGTH
from nextcart.ranking.lesson import Lesson, Trained
from nextcart.ranking.table import FEATURES, GROUP, HANDICAP, LABEL, VALIDATION, Examples
from nextcart.settings.schema import Booster
from nextcart.spark.threads import closing_thread_pools

RANKER_CLASS = "com.microsoft.azure.synapse.ml.lightgbm.LightGBMRanker"
CONNECT_SECONDS = 120.0  # How long workers wait for each other. SynapseML's own limit is 20 minutes.


def train_lightgbm(lesson: Lesson, settings: Booster) -> Trained:
    if absence := why_no_synapseml(lesson.spark):
        model = lesson.in_one_task(partial(_fit, _parameters(lesson, settings), settings))
        return Trained(model, f"LightGBM's Python package, as {absence}", 1)
    workers = lesson.workers(lesson.cluster.executors)
    return Trained(_train_by_synapseml(lesson, settings, workers), "SynapseML", workers)


def why_no_synapseml(spark: SparkSession) -> str | None:
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return f"SynapseML has no build for {platform.machine()}"
    utilities: Any = spark.sparkContext._jvm
    if not utilities.org.apache.spark.util.Utils.classIsLoadable(RANKER_CLASS):
        return f"this Spark {spark.version} has no SynapseML jar"
    return None


def _parameters(lesson: Lesson, settings: Booster) -> dict[str, Any]:
    return {
        "objective": "lambdarank",
        "metric": "ndcg",
        "eval_at": LIST_LENGTH,
        "lambdarank_truncation_level": LIST_LENGTH // 2,
        "lambdarank_norm": "false",
        "learning_rate": settings.learning_rate,
        "num_leaves": settings.leaves,
        "feature_fraction": settings.feature_share,
        "lambda_l2": settings.l2,
        "min_data_in_leaf": 50,
        "max_bin": 63,
        "num_threads": lesson.cluster.cores_per_executor,
        "seed": lesson.seed,
        "deterministic": "true",
        "force_col_wise": "true",
        "verbosity": -1,
    }


def _train_by_synapseml(lesson: Lesson, settings: Booster, workers: int) -> str:
    from synapse.ml.lightgbm import LightGBMRanker

    parameters = _parameters(lesson, settings)
    ranker = LightGBMRanker(
        featuresCol=FEATURES,
        labelCol=LABEL,
        groupCol=GROUP,
        initScoreCol=HANDICAP,
        validationIndicatorCol=VALIDATION,
        numIterations=settings.trees,
        earlyStoppingRound=settings.patience,
        evalAt=[LIST_LENGTH],
        maxBin=parameters["max_bin"],
        passThroughArgs=" ".join(f"{name}={value}" for name, value in parameters.items()),
        numTasks=workers,
        repartitionByGroupingColumn=False,  # It gives no count, so adaptive execution would merge partitions.
        dataTransferMode="bulk",  # Streaming fails on validation rows.
        matrixType="dense",
        useBarrierExecutionMode=True,
        timeout=CONNECT_SECONDS,
    )
    rows = lesson.by_session(workers, vectors=True)
    with closing_thread_pools(rows.sparkSession):
        return str(ranker.fit(rows).getNativeModel())


def _fit(parameters: dict[str, Any], settings: Booster, table: Examples) -> str:
    import lightgbm

    learnt, checked = (
        lightgbm.Dataset(rows.features, rows.labels, group=rows.sizes, init_score=rows.handicaps)
        for rows in table.parted()
    )
    stopping = lightgbm.early_stopping(settings.patience, verbose=False)
    return lightgbm.train(parameters, learnt, settings.trees, [checked], callbacks=[stopping]).model_to_string()
