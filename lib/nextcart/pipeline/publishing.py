"""The stage that checks the rankers over the full index, and puts them in use."""

from datetime import UTC, datetime

import numpy as np

from nextcart.errors import NotPublishedError
from nextcart.evaluation.drift import feature_shifts
from nextcart.evaluation.holdout import Scored
from nextcart.evaluation.scorecard import blend_scores, total_recall
from nextcart.index.building import Facts
from nextcart.index.tables import StoredTable
from nextcart.logs.split import REPORT
from nextcart.model.folder import StoredModel, model_folder, put_in_use
from nextcart.pipeline.blending import scored_parts
from nextcart.pipeline.learning import draft_model
from nextcart.pipeline.preparing import FULL_INDEX, HISTORY_INDEX
from nextcart.pipeline.run import Run
from nextcart.spark.cluster import on_executor, on_executors
from nextcart.storage import Location

CHANCE_DEVIATIONS = 2  # A loss within this many standard errors may be chance.
SHIFTS_REPORTED = 5
SHIFT_WORTH_A_NOTE = 1.0


def publish(run: Run) -> Facts:
    version = f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"[:-3]
    model = draft_model(run, FULL_INDEX, run.facts("blend")["metrics"]["weights"], version)
    check = _check_refit(run, model)
    model.index["ids"] = StoredTable.at(run.work / "ids")

    folder = model_folder(run.folder, version)
    on_executors(run.spark, _copy, model.shard_copies(folder))
    model.describe_in(folder)
    put_in_use(run.folder, version, run.settings.keep_models)
    moved = [name for name, shift in check["largest_shifts"].items() if abs(shift) > SHIFT_WORTH_A_NOTE]
    notes = [f"These features moved by over a standard deviation in the full index: {', '.join(moved)}."] * bool(moved)
    return {"model": version, "metrics": {"model": version, "refit_check": check}, "notes": notes}


def _check_refit(run: Run, model: StoredModel) -> Facts:
    """The full index has seen the reported sessions, so its recall on them is no estimate. But it must be no lower."""
    report = Scored.by_action(scored_parts(run, model, [REPORT], "refit-scores"), REPORT)
    recall = total_recall(report, blend_scores(report, model))
    before = run.facts("blend")["metrics"]["recall"]["blend"].get("total", 0)
    sessions = min((len(np.unique(scored.owners)) for scored in report.values() if len(scored.owners)), default=1)
    if recall < before - CHANCE_DEVIATIONS * 0.5 / sessions**0.5:
        raise NotPublishedError(
            f"Not published: recall fell from {before:.3f} to {recall:.3f} when the index took in the newest events.\n"
            "Look for a fault in the end of the log. Any earlier model is still in use."
        )
    shifts = on_executor(run.spark, feature_shifts, run.sample_of_cuts(), draft_model(run, HISTORY_INDEX, {}), model)
    largest = sorted(shifts, key=lambda name: -abs(shifts[name]))[:SHIFTS_REPORTED]
    return {"recall_on_seen_sessions": recall, "largest_shifts": {name: round(shifts[name], 3) for name in largest}}


def _copy(files: tuple[Location, Location]) -> None:
    files[0].copy_to(files[1])
