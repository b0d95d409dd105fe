"""`train` and `recommend` with the `fast` preset, against RecTools' SASRec, on a log as `accuracy` takes it."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from benchmarks import measuring
from benchmarks.measuring import nextcart, scores


def main(
    log: Path, python: Annotated[Path, typer.Option(help="A Python that has rectools[torch] and pyarrow.")]
) -> None:
    train, test = log / "train.parquet", log / "test.parquet"
    with tempfile.TemporaryDirectory() as scratch:
        run, ours, theirs = (Path(scratch, name) for name in ("run", "ours.csv", "theirs.csv"))
        steps = {
            ours: [
                nextcart("train", train, "--out", run, "--preset=fast"),
                nextcart("recommend", run, test, "--out", ours),
            ],
            theirs: [measuring.run(Path(__file__).with_name("sasrec_peer.py"), train, test, theirs, python=python)[0]],
        }
        seconds = {lists: sum(step.seconds for step in taken) for lists, taken in steps.items()}
        print("| | Seconds | Peak GiB | Recall | Click MRR |\n|---|---|---|---|---|")
        for name, lists in {"nextcart": ours, "SASRec": theirs}.items():
            peak, scored = max(step.peak_gib for step in steps[lists]), scores(lists, log)
            print(
                f"| {name} | {seconds[lists]:.0f} | {peak:.1f} | {scored['total']:.4f} | {scored['clicks_mrr']:.4f} |"
            )
    print(f"\nRatio: {seconds[theirs] / seconds[ours]:.1f}")


if __name__ == "__main__":
    typer.run(main)
