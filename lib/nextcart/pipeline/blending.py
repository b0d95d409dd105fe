"""The stage that weighs the rankers and scores the result, on two parts of the hold-out that they never saw."""

from dataclasses import replace

import pyarrow as pa
from pyspark.sql import functions as F

from nextcart.candidates.shortlist import FIRST_STAGE
from nextcart.evaluation.holdout import Scored, members_of, score_cuts
from nextcart.evaluation.scorecard import scorecard
from nextcart.index.building import Facts
from nextcart.index.tables import StoredTable
from nextcart.logs.split import BLEND, PART, REPORT
from nextcart.model.folder import StoredModel
from nextcart.pipeline.learning import draft_model
from nextcart.pipeline.preparing import HISTORY_INDEX
from nextcart.pipeline.run import Run
from nextcart.ranking.blend import Tuning, blend_weights


def blend(run: Run) -> Facts:
    model = draft_model(run, HISTORY_INDEX, weights={})
    scores = scored_parts(run, model, [BLEND, REPORT], "scores")
    members = members_of(model)[1:] if model.rankers else [FIRST_STAGE]
    for target in sorted(set(model.recipe.ranked_as().values())):
        scored = Scored.select(scores, BLEND, target)
        tuning = Tuning({member: scored.scores[member] for member in members}, scored.right, scored.owners)
        model.recipe.weights[target.plural] = blend_weights(tuning, run.settings.blend, run.settings.seed)

    metrics = scorecard(Scored.by_action(scores, REPORT), model, run.settings.seed) | {"weights": model.recipe.weights}
    total = metrics["recall"]["blend"].get("total")
    return {"metrics": metrics} if total is None else {"recall": round(total, 4), "metrics": metrics}


def blended_model(run: Run, index: str) -> StoredModel:
    """The finished blend over one of the run's two indexes, with the items' ids."""
    model = draft_model(run, index, run.facts("blend")["metrics"]["weights"])
    return replace(model, index=model.index | {"ids": StoredTable.at(run.work / "ids")})


def scored_parts(run: Run, model: StoredModel, parts: list[str], name: str) -> pa.Table:
    """Have the executors score some of the hold-out, which `split.cuts` keeps small enough for the driver."""
    run.write(score_cuts(run.read("cuts").where(F.col(PART).isin(parts)), model), name)
    return (run.work / name).read_parquet()
