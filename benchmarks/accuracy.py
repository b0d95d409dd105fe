"""Train on each log, recommend for its test sessions, and score the lists.

A log is a folder with train.parquet, test.parquet and labels.jsonl. Run it as `python -m benchmarks.accuracy`.
"""

import json
import sys
from pathlib import Path
from statistics import mean
from typing import Annotated

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import typer

from benchmarks import measuring
from benchmarks.measuring import nextcart, scores
from nextcart.candidates.sequence import NextItemNetwork
from nextcart.index.ids import ItemIds
from nextcart.index.tables import open_index
from nextcart.logs.batch import Sessions
from nextcart.model.folder import StoredModel
from nextcart.names import LIST_LENGTH
from nextcart.storage import Location


def main(
    logs: list[Path],
    preset: str = "default",
    out: Annotated[Path, typer.Option(help="Where the runs and lists are kept.")] = Path("runs/accuracy"),
    rules: Annotated[Path | None, typer.Option(help="A baseline script that takes TRAIN TEST LISTS.csv.")] = None,
    catalogues: Annotated[bool, typer.Option(help="Use the items.csv of a log that has one.")] = False,
) -> None:
    print(
        "| Log | Recall | Click MRR | Rules | Gain | `train` | `recommend` |\n|---|---|---|---|---|---|---|", flush=True
    )
    gains, notes = [], []
    for log in logs:
        run, lists = out / preset / log.name, out / preset / f"{log.name}.csv"
        items = ["--items", log / "items.csv"] * (catalogues and (log / "items.csv").exists())
        training = nextcart("train", log / "train.parquet", "--out", run, "--preset", preset, *items).seconds
        listing = nextcart("recommend", run, log / "test.parquet", "--out", lists).seconds
        ours, against = scores(lists, log), "| |"
        if rules:
            measuring.run(rules, log / "train.parquet", log / "test.parquet", out / "rules.csv")
            theirs = scores(out / "rules.csv", log)["total"]
            gains.append(ours["total"] / theirs)
            against = f"{theirs:.4f} | {gains[-1]:.3f} |"
        print(
            f"| {log.name} | {ours['total']:.4f} | {ours['clicks_mrr']:.4f} | {against}",
            f"{training:.0f} s | {listing:.0f} s |",
            flush=True,
        )
        model = StoredModel.in_use(Location.of(run))
        if "gru4rec" in model.index:
            notes.append(
                f"GRU4Rec alone on {log.name}, over the whole catalogue: {gru4rec_alone(model, log):.4f} for clicks"
            )
            print(notes[-1], file=sys.stderr)
    print(f"\nMean gain: {mean(gains):.4f}" if gains else "", *notes, sep="\n")


def gru4rec_alone(model: StoredModel, log: Path) -> float:
    index = open_index(model.index)
    ids, network = ItemIds(index["ids"]), NextItemNetwork("gru4rec", index, model.recipe.candidates)
    events = pq.read_table(log / "test.parquet").sort_by("ts")
    events = events.append_column(
        "action", pa.array([["clicks", "carts", "orders"].index(t) for t in events["type"].to_pylist()], pa.int8())
    )
    table = events.group_by("session", use_threads=False).aggregate(
        [(name, "list") for name in ("aid", "ts", "action")]
    )
    rows = table.rename_columns({"aid_list": "items", "ts_list": "times", "action_list": "actions"}).combine_chunks()
    directions = network.directions(Sessions.from_arrow(rows.to_batches()[0], ids.numbers))

    labels = {row["session"]: row["labels"].get("clicks") for row in map(json.loads, (log / "labels.jsonl").open())}
    truths = [labels.get(session) for session in rows["session"].to_pylist()]
    directions = directions[[truth is not None for truth in truths]]
    right = ids.numbers(pa.array([truth for truth in truths if truth is not None]))
    vectors, hits = index["gru4rec"].matrix("vectors", directions.shape[1]), 0
    for block in np.array_split(np.arange(len(right)), 1 + len(right) // 500):
        cosines = directions[block] @ vectors.T + network.priors
        ranks = np.count_nonzero(cosines >= cosines[np.arange(len(block)), right[block], None], axis=1)
        hits += np.count_nonzero((ranks <= LIST_LENGTH) & (right[block] >= 0))
    return hits / len(right)


if __name__ == "__main__":
    typer.run(main)
