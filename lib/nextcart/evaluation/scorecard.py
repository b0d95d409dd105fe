"""What a run says of its model, from the scored cuts that nothing was trained or tuned on."""

from typing import Any

import numpy as np

from nextcart.candidates.popular import most_popular
from nextcart.candidates.shortlist import FIRST_STAGE, PROPOSALS
from nextcart.evaluation.holdout import Scored, members_of
from nextcart.evaluation.metrics import auc, intervals, recalls, summary
from nextcart.evaluation.slices import recall_by_length, recall_by_novelty
from nextcart.model.folder import StoredModel
from nextcart.names import LIST_LENGTH, Action
from nextcart.ranking.ensemble import best_places, blended

Report = dict[Action, Scored]
ByAction = dict[Action, np.ndarray]


def scorecard(report: Report, model: StoredModel, seed: int) -> dict[str, Any]:
    items, owners = model.index["items"].open(), {action: scored.owners for action, scored in report.items()}

    def judged(lists: ByAction) -> dict[str, float]:
        outcomes = {action: scored.outcome(lists[action]) for action, scored in report.items()}
        listed = np.unique(np.concatenate([lists[action].ravel() for action in Action]))
        coverage = {"coverage": float(np.count_nonzero(items["events"][listed]) / np.count_nonzero(items["events"]))}
        return (
            summary(outcomes) | intervals(outcomes, owners, seed) | coverage
            if len(listed) and recalls(outcomes)
            else {}
        )

    lists = {"popular": {action: most_popular(items, action, LIST_LENGTH).columns for action in Action}}
    recall, blend = {"popular": judged(lists["popular"])}, blend_scores(report, model)
    members = {member: {action: report[action].scores[member] for action in Action} for member in members_of(model)}
    for name, scores in (members | {"blend": blend}).items():
        lists[name] = {action: scored.listed_by(scores[action]) for action, scored in report.items()}
        recall[name] = judged(lists[name])
        areas = {f"{action.plural}_auc": auc(scores[action], scored.right) for action, scored in report.items()}
        recall[name] |= {key: area for key, area in areas.items() if area is not None}
    ceilings = {action: scored.outcome(scored.candidates) for action, scored in report.items()}
    recall["ceiling"] = recalls(ceilings) | intervals(ceilings, owners, seed)
    compared = {way: lists[way] for way in ("popular", FIRST_STAGE, "blend")}
    return {
        "recall": recall,
        "recall_by_length": recall_by_length(report, compared),
        "recall_by_novelty": recall_by_novelty(report, compared, len(items["events"])),
        "share_of_hits": _share_of_hits(report, blend),
        "labelled_cuts": {action.plural: len(scored.owners) for action, scored in report.items()},
    }


def blend_scores(report: Report, model: StoredModel) -> ByAction:
    weights = {action: model.recipe.weights[target.plural] for action, target in model.recipe.ranked_as().items()}
    return {action: blended(scored.scores, weights[action]) for action, scored in report.items()}


def total_recall(report: Report, scores: ByAction) -> float:
    return recalls({action: scored.outcome(scored.listed_by(scores[action])) for action, scored in report.items()}).get(
        "total", 0
    )


def _share_of_hits(report: Report, scores: ByAction) -> dict[str, float]:
    """A hit is credited to the source that gave it the largest first-stage vote."""
    credited = []
    for action, scored in report.items():
        places = best_places(scores[action], LIST_LENGTH)
        credited.append(np.take_along_axis(scored.origins, places, 1)[np.take_along_axis(scored.right, places, 1)])
    counts = np.bincount(np.concatenate(credited), minlength=len(PROPOSALS))
    return {name: float(count / counts.sum()) for name, count in zip(PROPOSALS, counts, strict=True) if count}
