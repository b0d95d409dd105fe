"""What each source and ranker adds, and what it costs, on the hold-outs of finished runs of the `full` preset.

Each source is added alone to co-visitation. A small perceptron is then trained in this process on the run's own cuts
and index, and scored on the two later parts of its hold-out. The rankers' figures are the run's own.
"""

import json
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import typer
from threadpoolctl import threadpool_limits

from nextcart.evaluation.holdout import Scored, scored_rows
from nextcart.evaluation.scorecard import total_recall
from nextcart.index.building import stored_index
from nextcart.logs.split import CUT, PART, RANKERS, REPORT
from nextcart.model.folder import StoredModel
from nextcart.names import Action
from nextcart.pipeline.preparing import HISTORY_INDEX
from nextcart.ranking.sampling import Sampler
from nextcart.ranking.softmax import fit
from nextcart.ranking.table import VALIDATION, Examples, feature_names, sampled_rows
from nextcart.settings.layers import load_settings
from nextcart.settings.schema import Layers
from nextcart.storage import Location

SETTINGS = load_settings("full")
SOURCES = ["walks", "graph", "catalogue", *SETTINGS.sources.enabled_ones(), *SETTINGS.networks.enabled_ones()]
TRAINING_CUTS = 35_000
RANKER = Layers(units=[32, 16], epochs=6)


class Trial(NamedTuple):
    recall: float
    microseconds: float
    """To score a session."""


def main(runs: list[Path]) -> None:
    metrics = {run: json.loads((run / "metrics.json").read_text()) for run in runs}
    # Clusters are made of another source's vectors, so they are measured on top of it.
    under = {source: (SETTINGS.sources.clusters.vectors,) * (source == "clusters") for source in SOURCES}
    present = {s: [run for run in runs if s == "walks" or (run / "work" / HISTORY_INDEX / s).exists()] for s in SOURCES}
    wanted = [(run, ()) for run in runs] + [(run, (*under[s], s)) for s in SOURCES for run in present[s]]
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
        trials = dict(zip(wanted, pool.map(trial, *zip(*wanted, strict=True)), strict=True))

    def show(name: str, part: str, recalls: dict[Path, float], scoring: list[float], sign: str = "+") -> None:
        cells = [f"{recalls[run]:{sign}.4f}" if run in recalls else "" for run in runs]
        building = mean(build_seconds(metrics[run], part) for run in recalls)
        costs = f"{building:.0f} | {round(mean(scoring)) if scoring else ''}"
        print(f"| {name} | {' | '.join(cells)} | {mean(recalls.values()):{sign}.4f} | {costs} |")

    print(f"| | {' | '.join(run.name for run in runs)} | Mean | Build, s | Score, µs |\n{'|---' * (len(runs) + 4)}|")
    base = {run: trials[run, ()] for run in runs}
    show(
        "Co-visitation", "covisit", {r: t.recall for r, t in base.items()}, [t.microseconds for t in base.values()], ""
    )
    for source in filter(present.get, SOURCES):
        gains = {
            run: np.subtract(trials[run, (*under[source], source)], trials[run, under[source]])
            for run in present[source]
        }
        show(
            f"+ `{source}`", source, {run: gain[0] for run, gain in gains.items()}, [gain[1] for gain in gains.values()]
        )
    for ranker in [*SETTINGS.rankers.enabled_ones(), "blend"]:
        gains = {run: m["recall"][ranker]["total"] - m["recall"]["first_stage"]["total"] for run, m in metrics.items()}
        show(f"`{ranker}` over the first stage", ranker, gains, [])


def build_seconds(metrics: dict, part: str) -> float:
    stages = metrics["stages"]
    seconds = {name: found["seconds"] for name, found in (stages | stages["rankers"]["rankers"]).items()}
    return (seconds | stages["sources"]["learner_seconds"] | stages["networks"]["learner_seconds"]).get(part, 0)


def trial(run: Path, sources: tuple[str, ...]) -> Trial:
    folder = Location.of(run)
    tables = stored_index(folder / "work" / HISTORY_INDEX, SETTINGS)
    index = {name: table for name, table in tables.items() if name in ("items", "neighbours", *sources)}
    candidates = SETTINGS.candidates.model_copy(update={} if "walks" in sources else {"walks": 0})
    cuts = (folder / "work" / "cuts").read_parquet().sort_by(CUT).combine_chunks()

    (taught,) = cuts.filter(pc.field(PART) == RANKERS)[:TRAINING_CUTS].combine_chunks().to_batches()
    taught = taught.append_column(VALIDATION, pa.repeat(False, len(taught)))
    names, sampler = (
        feature_names(taught[:2000], index, candidates),
        Sampler.within_limit(dict.fromkeys(Action, 1), SETTINGS),
    )
    rows = Examples.of(pa.Table.from_batches(sampled_rows(index, candidates, names, {}, sampler, [taught])))
    recipe = StoredModel.in_use(folder).recipe.model_copy(update={"features": names, "candidates": candidates})
    model = StoredModel("", recipe, index, {"perceptron": fit(RANKER, SETTINGS.seed, rows)})

    later = cuts.filter(pc.field(PART) != RANKERS).drop_columns(PART)
    later, started = later.append_column(PART, pa.repeat(REPORT, len(later))), time.perf_counter()
    scores = pa.Table.from_batches(scored_rows(model, later.to_batches()))
    microseconds = (time.perf_counter() - started) / len(later) * 1e6
    report = Scored.by_action(scores, REPORT)
    return Trial(
        total_recall(report, {action: part.scores["perceptron"] for action, part in report.items()}), microseconds
    )


if __name__ == "__main__":
    typer.run(main)
