"""The tree evaluator against each booster's own `predict`, on one core, with a finished run's models and rows."""

import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import typer
import xgboost

from nextcart.names import Action
from nextcart.ranking.forest import Forest
from nextcart.ranking.formats import BOOSTERS, RANKER_FILES
from nextcart.ranking.table import Examples
from nextcart.storage import Location

ROWS = 25_600  # A batch of sessions, as the jobs score them.


def main(run: Path) -> None:
    table = Examples.of(Location.of(run / "work" / "features").read_parquet())
    rows = table.features[table.targets == Action.CLICK][:ROWS]
    print("| Booster | Trees | Its own, µs a row | Ours | Ratio | Largest difference |\n|---|---|---|---|---|---|")
    for name, trees_of in BOOSTERS.items():
        if (file := run / "work" / "rankers" / RANKER_FILES[name]).exists():
            forest = Forest.of(trees := trees_of(file.read_text()), target=rows.shape[1] - 1)
            ours, theirs = partial(forest.scores, rows.T.copy(), [Action.CLICK]), their_predict(name, file, rows)
            gap, slow, fast = abs(ours()[0] - theirs()).max(), best(theirs) / len(rows), best(ours) / len(rows)
            count = sum(bool(tree.splits) for tree in trees)
            print(f"| {name} | {count} | {slow * 1e6:.2f} | {fast * 1e6:.2f} | {slow / fast:.1f} | {gap:.0e} |")


def their_predict(name: str, file: Path, rows: np.ndarray) -> Callable[[], np.ndarray]:
    """Each gets the rows in the order of memory that suits it."""
    if name == "lightgbm":
        return partial(lightgbm.Booster(model_file=file).predict, rows, num_threads=1)
    if name == "xgboost":
        return partial(xgboost.Booster({"nthread": 1}, model_file=file).inplace_predict, rows)
    return partial(catboost.CatBoost().load_model(file, "json").predict, np.asfortranarray(rows), thread_count=1)


def best(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, number=1, repeat=7))


if __name__ == "__main__":
    typer.run(main)
