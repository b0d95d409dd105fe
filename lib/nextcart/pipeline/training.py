"""Training, whole or one stage at a time."""

import os
from collections.abc import Mapping
from typing import Any

from pyspark.sql import DataFrame

from nextcart.errors import InputError
from nextcart.index.building import PARTS
from nextcart.model.versions import METRICS, version_in_use
from nextcart.pipeline.run import Run
from nextcart.pipeline.stages import Progress, Stage, stages_for
from nextcart.pipeline.tracking import prepare_tracking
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
    names = [stage.name for stage in stages]
    if only and only not in names:
        if only not in [part.stage for part in PARTS]:
            raise InputError(f"There is no stage {only!r}. They are: {', '.join(names)}.")
        console.print(f"{only} is switched off in the settings.")
        return {}
    if only in (None, "networks", "refit", "intent_model", "publish"):
        require_torch([*run.settings.networks.enabled_ones(), *run.settings.intent.networks])
    if only in (None, "networks", "rankers"):
        refuse_dynamic_allocation(run.spark)
    return perform(run, stages[: names.index(only or until) + 1], only)


def perform(run: Run, stages: list[Stage], only: str | None = None) -> dict[str, Any]:
    progress = Progress(run)
    with job_settings(run.spark), run.claimed():
        for stage in stages:
            wanted = only in (None, stage.name) or (stage.implied and stage.name in stages[-1].needs)
            if progress.recall(stage):
                if wanted:
                    stage_line(stage.name, None, run.records[stage.name]["facts"])
            elif wanted:
                if stage.name in ("blend", "reindex") and not only and run.settings.tracking.enabled:
                    prepare_tracking(run.folder)
                progress.perform(stage)
                if stage.name == "blend":
                    (run.folder / METRICS).write_json(run.metrics())
        if version := run.records[stages[-1].name]["facts"].get("model"):
            if version == (in_use := version_in_use(run.folder)):
                (run.folder / METRICS).write_json(run.metrics())
            else:
                console.print(f"{in_use} stays in use. To use this one: nextcart rollback {run.folder} --to {version}")
    return run.metrics()
