"""A new index, and new forecasts, under the rankers that are in use."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nextcart.candidates.shortlist import FIRST_STAGE
from nextcart.errors import InputError
from nextcart.index.building import Facts, stored_index
from nextcart.index.tables import StoredTable
from nextcart.logs.split import Plan, holdout, outline
from nextcart.model.folder import FORECASTS, StoredModel
from nextcart.model.versions import CURRENT, METRICS, REPORT, folder_in_use, model_folder
from nextcart.pipeline.checking import MOST_CUTS, Entry, check_model, trial_index
from nextcart.pipeline.preparing import index_all
from nextcart.pipeline.publishing import release
from nextcart.pipeline.run import Run
from nextcart.pipeline.stages import FORECASTING, INGEST, Stage
from nextcart.pipeline.training import perform
from nextcart.settings.layers import checked, overlay
from nextcart.settings.schema import Settings
from nextcart.spark.torch import require_torch
from nextcart.storage import Location

NEW_INDEX = "refreshed-index"
CHANGEABLE = ("input", "window", "rules", "intent", "demand", "check_model", "keep_models", "tracking")
"""Any other setting would change what the rankers' features mean."""
CHECKED_SHARE = 0.1  # Of the sessions, at most.
QUICK_TABLES = ["ids", "items", "neighbours"]


def refresh_settings(folder: Location, given: Mapping[str, Any]) -> Settings:
    """Those of the model in use, with what may be changed."""
    model = StoredModel.in_use(folder)
    if not (folder / CURRENT).exists():
        raise InputError(f"{folder} is one model's folder. refresh takes the run folder that holds it.")
    if not model.origin.settings:
        raise InputError(f"The model {model.version} does not record its settings. Train once, and then refresh.")
    settings = checked(Settings, overlay(model.origin.settings, given))
    trained = checked(Settings, model.origin.settings)
    if fixed := [name for name, value in settings if name not in CHANGEABLE and value != getattr(trained, name)]:
        raise InputError(f"refresh keeps the rankers, so it cannot change {fixed[0]}. Train again for that.")
    return settings


def refresh(run: Run) -> dict[str, Any]:
    require_torch([*run.settings.networks.enabled_ones(), *run.settings.intent.networks])
    model, metrics = StoredModel.in_use(run.folder), folder_in_use(run.folder) / METRICS
    trained = metrics.read_json() if metrics.exists() else {}
    run.inherited = {key: value for key, value in trained.items() if key not in FORECASTS}
    needs = ("reindex", *(stage.name for stage in FORECASTING))
    stages = [
        INGEST,
        Stage("reindex", partial(_reindex, model), ("ingest",), (), given=model.origin.trained),
        *FORECASTING,
        Stage("republish", partial(_republish, model), needs, ("rules", "check_model")),
    ]
    return perform(run, stages)


def _reindex(model: StoredModel, run: Run) -> Facts:
    if "catalogue" in model.index and not (run.work / "descriptions").exists():
        raise InputError("The rankers use categories, brands or prices, and this log has none. Give --items FILE.")
    return index_all(run, NEW_INDEX, earlier=None)  # Nothing that the old log taught is carried over.


def _republish(old: StoredModel, run: Run) -> Facts:
    built = stored_index(run.work / NEW_INDEX, run.settings) | {"ids": StoredTable.at(run.work / "ids")}
    recipe = old.recipe.model_copy(update={"input": run.settings.input, "rules": run.settings.rules})
    model = replace(old, recipe=recipe, index={name: table for name, table in built.items() if name in old.index})
    check = check_model(run, partial(_entry, run, model), model)
    return release(run, model, model_folder(run.folder, old.version) / REPORT, check)


def _entry(run: Run, model: StoredModel) -> Entry:
    """The new index has seen every session, so co-visitation is counted once more without the newest."""
    log = outline(run.sessions)
    cutoff = log.start_of_newest(log.lengths > 1, min(MOST_CUTS, CHECKED_SHARE * np.sum(log.lengths > 1) * log.scale))
    if cutoff <= log.starts[0]:
        return Entry(None, cutoff, model)
    run.write(holdout(run.sessions, Plan(cutoff, cutoff, cutoff, 1.0, 1), run.settings.seed), "trial-cuts")
    trial = replace(model, index=trial_index(run, cutoff, QUICK_TABLES))
    return Entry((run.work / "trial-cuts").read_parquet(), cutoff, trial, _first_stage)


def _first_stage(model: StoredModel) -> StoredModel:
    weights = {target: {FIRST_STAGE: 1.0} for target in model.recipe.weights}
    recipe = model.recipe.model_copy(update={"features": [], "selection": {}, "weights": weights})
    return replace(model, recipe=recipe, index={name: model.index[name] for name in QUICK_TABLES}, rankers={})
