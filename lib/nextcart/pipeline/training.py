"""Training, whole or one stage at a time."""

import os
from collections.abc import Mapping
from typing import Any

from pyspark.sql import DataFrame

from nextcart.errors import InputError
from nextcart.index.building import PARTS
from nextcart.model.folder import model_folder
from nextcart.pipeline.run import Run
from nextcart.pipeline.stages import Progress, stages_for
from nextcart.pipeline.tracking import prepare_tracking, track
from nextcart.progress import console, stage_line
from nextcart.settings.layers import dotted_layer, load_settings
from nextcart.spark.cluster import refuse_dynamic_allocation
from nextcart.spark.session import job_settings, locate
from nextcart.spark.torch import require_torch


def train(
    events: DataFrame,
    out: str | os.PathLike[str],
    preset: str = "default",
    settings: Mapping[str, Any] | None = None,
    items: str | None = None,
) -> dict[str, Any]:
    """Train on a frame of events, on its own SparkSession, and publish the model in `out`.

    `settings` has keys as `--set` takes them, such as `{"input.columns.item": "sku"}`.
    Returns what `metrics.json` holds.
    """
    if not isinstance(events, DataFrame):
        raise InputError(f"train takes a Spark DataFrame, not a {type(events).__name__}.")
    folder = locate(events.sparkSession, out)
    return run_stages(
        Run(events.sparkSession, events, folder, load_settings(preset, dotted_layer(settings or {})), items)
    )


def run_stages(run: Run, only: str | None = None, until: str = "publish") -> dict[str, Any]:
    """Run each stage whose result is out of date, `until` one of them, or `only` one."""
    stages = stages_for(run.settings)
    if only and only not in [stage.name for stage in stages]:
        if only not in [part.stage for part in PARTS]:
            raise InputError(f"There is no stage {only!r}. They are: {', '.join(stage.name for stage in stages)}.")
        console.print(f"{only} is switched off in the settings.")
        return {}
    if only in (None, "networks", "refit"):
        require_torch(list(run.settings.networks.enabled_ones()))
    if only in (None, "networks", "rankers"):
        refuse_dynamic_allocation(run.spark)

    progress = Progress(run)
    with job_settings(run.spark), run.claimed():
        for stage in stages:
            wanted = only in (None, stage.name)
            if progress.recall(stage):
                if wanted:
                    stage_line(stage.name, None, progress.records[stage.name]["facts"])
            elif wanted:
                if stage.name == "blend" and not only and run.settings.tracking.enabled:
                    prepare_tracking(run.folder)
                progress.perform(stage)
                _save_metrics(run, stage.name, progress.metrics())
            if stage.name == (only or until):
                break
    return progress.metrics()


def _save_metrics(run: Run, stage: str, metrics: dict[str, Any]) -> None:
    if stage in ("blend", "publish"):
        (run.folder / "metrics.json").write_json(metrics)
    if stage == "publish":
        model = model_folder(run.folder, metrics["model"])
        (model / "metrics.json").write_json(metrics)
        if run.settings.tracking.enabled:
            track(run.folder, model, run.settings, metrics)
