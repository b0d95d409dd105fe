"""What each source and ranker adds, and what it costs, on the hold-outs of finished runs of the `full` preset.

Each source is added alone to co-visitation. A small LightGBM of a fixed size is then trained in this process on the
run's own cuts and index, and scored on the two later parts of its hold-out. The rankers' figures are the run's own.
"""

import json
import time
from functools import cache
from pathlib import Path
from statistics import mean

import lightgbm
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import typer

from nextcart.evaluation.holdout import Scored, scored_rows
from nextcart.evaluation.scorecard import total_recall
from nextcart.index.building import stored_index
from nextcart.index.tables import StoredTable
from nextcart.logs.split import CUT, PART, RANKERS, REPORT
from nextcart.model.folder import StoredModel
from nextcart.names import Action
from nextcart.pipeline.preparing import HISTORY_INDEX
from nextcart.ranking.sampling import Sampler
from nextcart.ranking.table import EVEN, GROUP, POSITION, VALIDATION, Examples, feature_names, sampled_rows
from nextcart.settings.layers import load_settings
from nextcart.storage import Location

SETTINGS = load_settings("full")
BASE = ["items", "neighbours"]
SOURCES = ["graph", "catalogue", *SETTINGS.sources.enabled_ones(), *SETTINGS.networks.enabled_ones()]
TRAINING_CUTS = 25_000
TREES = 100
RANKER = {"objective": "lambdarank", "lambdarank_norm": False, "feature_fraction": 0.4, "lambda_l2": 20, "max_bin": 63}
RANKER |= {"min_data_in_leaf": 50, "deterministic": True, "force_col_wise": True, "verbosity": -1}


def main(runs: list[Path]) -> None:
    metrics = [json.loads((run / "metrics.json").read_text()) for run in runs]
    print(f"| | {' | '.join(run.name for run in runs)} | Build, s | Score, µs |\n{'|---' * (len(runs) + 3)}|")
    base = [measured(run, *BASE) for run in runs]
    show(
        "Co-visitation",
        [f"{recall:.4f}" for recall, _ in base],
        [m["stages"]["covisit"]["seconds"] for m in metrics],
        mean(cost for _, cost in base),
    )
    for source in SOURCES:
        # Clusters are made of another source's vectors, so they are measured on top of it.
        under = [SETTINGS.sources.clusters.vectors] * (source == "clusters")
        cells, builds, costs = [], [], []
        for run, run_metrics in zip(runs, metrics, strict=True):
            if not (run / "work" / HISTORY_INDEX / source).exists():
                cells.append("")
                continue
            before, after = measured(run, *BASE, *under), measured(run, *BASE, *under, source)
            cells.append(f"{after[0] - before[0]:+.4f}")
            builds.append(build_seconds(run_metrics, source))
            costs.append(after[1] - before[1])
        if builds:
            show(f"+ `{source}`", cells, builds, mean(costs))
    for ranker in [*SETTINGS.rankers.boosters(), "blend"]:
        cells = [f"{m['recall'][ranker]['total'] - m['recall']['first_stage']['total']:+.4f}" for m in metrics]
        show(f"`{ranker}` over the first stage", cells, [build_seconds(m, ranker) for m in metrics])


def show(name: str, cells: list[str], builds: list[float], scoring: float | None = None) -> None:
    print(
        f"| {name} | {' | '.join(cells)} | {mean(builds):.0f} | {'' if scoring is None else f'{scoring:.0f}'} |",
        flush=True,
    )


def build_seconds(metrics: dict, part: str) -> float:
    stages = metrics["stages"]
    seconds = {name: stage["seconds"] for name, stage in stages.items()}
    seconds |= stages["sources"]["learner_seconds"] | stages["networks"]["learner_seconds"]
    return float(
        (seconds | {name: booster["seconds"] for name, booster in stages["rankers"]["boosters"].items()})[part]
    )


@cache
def measured(run: Path, *tables: str) -> tuple[float, float]:
    """The recall with these tables of the index, and the microseconds that a session takes to score."""
    folder = Location.of(run)
    index = {
        name: table for name, table in stored_index(folder / "work" / HISTORY_INDEX, SETTINGS).items() if name in tables
    }
    cuts = (folder / "work" / "cuts").read_parquet().sort_by(CUT)
    names, booster = trained(cuts.filter(pc.field(PART) == RANKERS)[:TRAINING_CUTS], index)
    recipe = StoredModel.in_use(folder).recipe.model_copy(update={"features": names})

    later = cuts.filter(pc.field(PART) != RANKERS).drop_columns(PART)
    later = later.append_column(PART, pa.repeat(REPORT, len(later))).to_batches()
    started = time.perf_counter()
    scores = pa.Table.from_batches(scored_rows(StoredModel("", recipe, index, {"lightgbm": booster}), later))
    cost = (time.perf_counter() - started) / sum(map(len, later)) * 1e6
    report = Scored.by_action(scores, REPORT)
    return total_recall(report, {action: scored.scores["lightgbm"] for action, scored in report.items()}), cost


def trained(cuts: pa.Table, index: dict[str, StoredTable]) -> tuple[list[str], str]:
    cuts = cuts.append_column(VALIDATION, [np.zeros(len(cuts), bool)])
    (batch,) = cuts.combine_chunks().to_batches()
    names = feature_names(batch[:2000], index, SETTINGS.candidates)
    sampler = Sampler.within_limit(dict.fromkeys(Action, 1), SETTINGS)
    table = pa.Table.from_batches(sampled_rows(index, SETTINGS.candidates, names, sampler, [batch]))
    rows = Examples.of(table.filter(table[EVEN]).sort_by([(GROUP, "ascending"), (POSITION, "ascending")]))
    return names, lightgbm.train(
        RANKER, lightgbm.Dataset(rows.features, rows.labels, group=rows.sizes), TREES
    ).model_to_string()


if __name__ == "__main__":
    typer.run(main)
