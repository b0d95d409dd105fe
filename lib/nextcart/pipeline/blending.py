"""The stage that weighs the rankers and scores the result, on two parts of the hold-out that they never saw."""

import numpy as np
import pyarrow as pa
from pyspark.sql import functions as F

from nextcart.candidates.popular import most_popular
from nextcart.candidates.shortlist import FIRST_STAGE
from nextcart.evaluation.holdout import Scored, members_of, score_cuts
from nextcart.evaluation.metrics import recalls, summary
from nextcart.index.building import Facts
from nextcart.logs.split import BLEND, PART, REPORT
from nextcart.model.folder import StoredModel
from nextcart.names import LIST_LENGTH, Action
from nextcart.pipeline.learning import draft_model
from nextcart.pipeline.preparing import HISTORY_INDEX
from nextcart.pipeline.run import Run
from nextcart.ranking.blend import equal_weights, search_weights
from nextcart.ranking.ensemble import blended
from nextcart.settings.schema import Settings


def blend(run: Run) -> Facts:
    model = draft_model(run, HISTORY_INDEX, weights={})
    scores = scored_parts(run, model, [BLEND, REPORT], "scores")
    targets = sorted(set(model.recipe.ranked_as().values()))
    model.recipe.weights = {t.plural: _weights(Scored.select(scores, BLEND, t), model, run.settings) for t in targets}

    report = {action: Scored.select(scores, REPORT, action) for action in Action}
    recall = {
        name: summary({a: report[a].outcome(lists[a]) for a in Action}) for name, lists in _lists(report, model).items()
    }
    recall["ceiling"] = recalls({action: scored.outcome(scored.candidates) for action, scored in report.items()})
    labelled = {action.plural: len(scored.owners) for action, scored in report.items()}
    headline = {"recall": round(recall["blend"]["total"], 4)} if recall["blend"] else {}
    return headline | {"metrics": {"recall": recall, "weights": model.recipe.weights, "labelled_cuts": labelled}}


def scored_parts(run: Run, model: StoredModel, parts: list[str], name: str) -> pa.Table:
    """Have the executors score some of the hold-out, which `split.cuts` keeps small enough for the driver."""
    run.write(score_cuts(run.read("cuts").where(F.col(PART).isin(parts)), model), name)
    return (run.work / name).read_parquet()


def blend_lists(report: dict[Action, Scored], model: StoredModel) -> dict[Action, np.ndarray]:
    weights = {action: model.recipe.weights[target.plural] for action, target in model.recipe.ranked_as().items()}
    return {action: scored.listed_by(blended(scored.scores, weights[action])) for action, scored in report.items()}


def _weights(tuning: Scored, model: StoredModel, settings: Settings) -> dict[str, float]:
    members = list(model.boosters) or [FIRST_STAGE]
    if len(members) == 1 or len(np.unique(tuning.owners)) < settings.blend.min_sessions:
        return equal_weights(members)
    scores = {member: tuning.scores[member] for member in members}
    return search_weights(scores, tuning.right, settings.blend.trials, settings.seed)


def _lists(report: dict[Action, Scored], model: StoredModel) -> dict[str, dict[Action, np.ndarray]]:
    """Every way of listing that the run reports."""
    items = model.index["items"].open()
    lists = {"popular": {action: most_popular(items, action, LIST_LENGTH).columns for action in Action}}
    for member in members_of(model):
        lists[member] = {action: scored.listed_by(scored.scores[member]) for action, scored in report.items()}
    return lists | {"blend": blend_lists(report, model)}
