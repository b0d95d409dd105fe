"""Each stage's time and memory on one log, and `recommend` for a sample of its sessions.

The log is Parquet with the columns session, aid, ts and type. Run it as `python -m benchmarks.scale`.
"""

import json
import tempfile
from pathlib import Path
from typing import Annotated

import duckdb
import typer

from benchmarks import measuring
from benchmarks.measuring import Measured, nextcart
from nextcart.names import LIST_LENGTH


def main(
    log: Path,
    preset: str = "default",
    sessions: Annotated[int, typer.Option(help="How many sessions get lists. 0 skips `recommend`.")] = 200_000,
    rules: Annotated[Path | None, typer.Option(help="A baseline script that prints its `lists_s`.")] = None,
    out: Annotated[Path | None, typer.Option(help="A new folder, to keep the run.")] = None,
) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        run = out or Path(scratch, "run")
        sample, ours, theirs = (Path(scratch, name) for name in ("sample.parquet", "ours.csv", "theirs.csv"))
        training = nextcart("train", log, "--out", run, "--preset", preset)
        print("| Stage | Seconds | Peak GiB | Busy cores |\n|---|---|---|---|")
        for name, stage in json.loads((run / "metrics.json").read_text())["stages"].items():
            show(f"`{name}`", Measured(stage["seconds"], stage["peak_gib"], stage["busy_cores"]))
        show("`train`, the whole command", training)
        if not sessions:
            return
        with duckdb.connect() as database:
            events = database.read_parquet(str(log))
            chosen = events.select("session").distinct().order("hash(session)").limit(sessions).set_alias("chosen")
            events.join(chosen, "session", "semi").write_parquet(str(sample))
        listing = nextcart("recommend", run, sample, "--out", ours)
        show(f"`recommend`, {sessions:,} sessions", listing)
        if rules:
            peer, printed = measuring.run(rules, log, sample, theirs)
            seconds = json.loads(printed)["lists_s"]
            print(f"\nThe rules' lists_s is {seconds} s, with a peak of {peer.peak_gib:.1f} GiB in the whole script.")
            print(f"`recommend` takes {listing.seconds / seconds:.2f} times as long. {compared(ours, theirs)}")


def show(name: str, usage: Measured) -> None:
    print(f"| {name} | {usage.seconds:.0f} | {usage.peak_gib:.1f} | {usage.busy_cores:.1f} |", flush=True)


def compared(ours: Path, theirs: Path) -> str:
    query = """SELECT count(*) FILTER (a.labels IS NULL OR b.labels IS NULL),
               avg(len(list_intersect(split(a.labels, ' '), split(b.labels, ' '))))
               FROM read_csv(?, all_varchar = true) a FULL JOIN read_csv(?, all_varchar = true) b
               USING (session_type)"""
    unmatched, shared = duckdb.execute(query, [str(ours), str(theirs)]).fetchone()
    return f"{unmatched} lists are in one file only, and the rest share {shared:.1f} of {LIST_LENGTH} items on average."


if __name__ == "__main__":
    typer.run(main)
