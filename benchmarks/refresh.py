"""Train on a log without its last tenth, refresh with all of it, and compare with TRAINED, a run of `accuracy`."""

import tempfile
from pathlib import Path

import pandas as pd
import typer

from benchmarks.measuring import nextcart, scores


def main(log: Path, trained: Path) -> None:
    events = log / "train.parquet"
    until = int(pd.read_parquet(events, columns=["ts"])["ts"].quantile(0.9))
    with tempfile.TemporaryDirectory() as scratch:
        run, lists = Path(scratch, "run"), Path(scratch, "lists.csv")
        training = nextcart("train", events, "--out", run, "--until", until).seconds
        refreshing = nextcart("refresh", run, events).seconds
        nextcart("recommend", run, log / "test.parquet", "--out", lists)
        refreshed, whole = (scores(file, log)["total"] for file in (lists, trained.with_suffix(".csv")))
    print(f"train {training:.0f} s, refresh {refreshing:.0f} s: {refreshing / training:.2f} of it.")
    print(f"Recall {refreshed:.4f} after refresh, and {whole:.4f} after train on the whole log.")


if __name__ == "__main__":
    typer.run(main)
