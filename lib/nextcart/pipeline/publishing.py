"""The stage that checks the rankers over the full index, and puts them in use."""

from dataclasses import replace

import numpy as np

from nextcart.errors import NotPublishedError
from nextcart.evaluation.drift import feature_shifts
from nextcart.evaluation.holdout import Scored
from nextcart.evaluation.scorecard import blend_scores, total_recall
from nextcart.index.building import Facts
from nextcart.index.tables import StoredTable
from nextcart.logs import split
from nextcart.model.folder import FORECASTS, Origin, StoredModel
from nextcart.model.versions import METRICS, REPORT, model_folder, new_version, put_in_use
from nextcart.pipeline.blending import blended_model, scored_parts
from nextcart.pipeline.checking import Entry, check_model
from nextcart.pipeline.preparing import FULL_INDEX, HISTORY_INDEX
from nextcart.pipeline.run import Run
from nextcart.pipeline.tracking import track
from nextcart.spark.cluster import on_executor, on_executors
from nextcart.storage import Location

CHANCE_DEVIATIONS = 2  # A loss within this many standard errors may be chance.
SHIFTS_REPORTED = 5
SHIFT_WORTH_A_NOTE = 1.0


def publish(run: Run) -> Facts:
    model, earlier = blended_model(run, FULL_INDEX), blended_model(run, HISTORY_INDEX)
    check = check_model(
        run, lambda: Entry(run.cuts(split.REPORT), run.facts("split")["plan"]["cutoff"], earlier), model
    )
    refit = _check_refit(run, model, earlier)
    if moved := [name for name, shift in refit["largest_shifts"].items() if abs(shift) > SHIFT_WORTH_A_NOTE]:
        check["notes"].append(
            f"These features moved by over a standard deviation in the full index: {', '.join(moved)}."
        )
    recipe = model.recipe.model_copy(update={"rules": run.settings.rules})
    return release(run, replace(model, recipe=recipe), run.work / REPORT, check, refit_check=refit)


def release(run: Run, model: StoredModel, report: Location, check: Facts, **metrics: Facts) -> Facts:
    """Write a model with the run's forecasts under a new version, put it in use, and log it."""
    version, absent = new_version(), dict[str, str]()
    for name in FORECASTS:
        absent |= run.facts(f"{name}_model").get("absent", {})
    origin = Origin(
        trained=model.origin.trained or version,
        settings=run.settings.model_dump(mode="json", exclude={"window"}),
        newest_event=run.facts("ingest")["log"]["newest_event"],
        absent=absent,
    )
    forecasts = {name: StoredTable.at(run.work / name) for name in FORECASTS if name not in absent}
    model, folder = (
        replace(model, version=version, index=model.index | forecasts, origin=origin),
        model_folder(run.folder, version),
    )
    found = {"model": version, "check": check, **metrics}

    on_executors(run.spark, _copy, model.shard_copies(folder))
    (folder / METRICS).write_json(run.metrics() | found)
    if report.exists():
        report.copy_to(folder / REPORT)
    model.describe_in(folder)
    run.confirm_claim()
    put_in_use(run.folder, version, run.settings.keep_models)
    if run.settings.tracking.enabled:
        track(run.folder, folder, run.settings, run.metrics() | found)
    return {"model": version, "metrics": found, "notes": check["notes"]}


def _check_refit(run: Run, model: StoredModel, earlier: StoredModel) -> Facts:
    """The full index has seen the reported sessions, so its recall on them is no estimate. But it must be no lower."""
    report = Scored.by_action(scored_parts(run, model, [split.REPORT], "refit-scores"), split.REPORT)
    recall = total_recall(report, blend_scores(report, model))
    before = run.facts("blend")["metrics"]["recall"]["blend"].get("total", 0)
    sessions = min((len(np.unique(scored.owners)) for scored in report.values() if len(scored.owners)), default=1)
    if run.settings.check_model and recall < before - CHANCE_DEVIATIONS * 0.5 / sessions**0.5:
        raise NotPublishedError(
            f"Not published: recall fell from {before:.3f} to {recall:.3f} when the index took in the newest events.\n"
            "Look for a fault in the end of the log. Any earlier model is still in use."
        )
    shifts = on_executor(run.spark, feature_shifts, run.sample_of_cuts(), earlier, model)
    largest = sorted(shifts, key=lambda name: -abs(shifts[name]))[:SHIFTS_REPORTED]
    return {"recall_on_seen_sessions": recall, "largest_shifts": {name: round(shifts[name], 3) for name in largest}}


def _copy(files: tuple[Location, Location]) -> None:
    files[0].copy_to(files[1])
