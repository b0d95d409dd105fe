"""Jobs on a standalone cluster of two workers on this machine. Run it as `python -m benchmarks.cluster`."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import typer

from benchmarks.measuring import scores
from nextcart.logs.simulate import START
from nextcart.model.folder import StoredModel
from nextcart.names import MINUTE, SECOND
from nextcart.storage import Location
from tests.cluster.hosts import ObjectStore, Standalone

app = typer.Typer(pretty_exceptions_enable=False)


@app.command()
def compare(log: Path, local: Path) -> None:
    """Train and recommend with every file on S3, and compare with LOCAL, a default run of accuracy.py."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        ObjectStore(f"{scratch}/s3") as store,
        Standalone(scratch, memory="4g", short_jobs=False) as cluster,
    ):
        train, test = (store.upload(log / name, name) for name in ("train.parquet", "test.parquet"))
        run = f"{store.url}/run"
        print(stage_lines(cluster.run("train", train, "--out", run, environment=store.environment)))
        cluster.run("recommend", run, test, "--out", f"{store.url}/lists.csv", environment=store.environment)
        there = scores(store.download("lists.csv", Path(scratch, "lists.csv")), log)["total"]
        tables = [
            StoredModel.in_use(folder).index["neighbours"].location.read_parquet().sort_by("item")
            for folder in (Location.of(local), Location(run, store.files, "shop/run"))
        ]
    here = scores(local.with_suffix(".csv"), log)["total"]
    print(
        f"Recall: {here:.4f} in local mode, {there:.4f} on the cluster. Same neighbour table: {tables[0] == tables[1]}"
    )


@app.command()
def large_index(sessions: int = 60_000, items: int = 120_000) -> None:
    """Train on a simulated log in which nearly every pair is new, so that the index is large."""
    random, length = np.random.default_rng(0), 30
    session, step = np.divmod(np.arange(sessions * length), length)
    times = START + session * MINUTE + step * SECOND
    log = pa.table({"session": session, "aid": random.integers(items, size=len(session)), "ts": times})
    with (
        tempfile.TemporaryDirectory() as scratch,
        ObjectStore(f"{scratch}/s3") as store,
        Standalone(scratch, memory="4g", short_jobs=False) as cluster,
    ):
        pq.write_table(log, f"{scratch}/log.parquet")
        settings = ["covisit.views.all.top=1000", "split.share=0.02", "split.cuts=5000", "tracking.enabled=false"]
        arguments = [
            store.upload(f"{scratch}/log.parquet", "log.parquet"),
            "--out",
            f"{store.url}/run",
            "--preset=fast",
        ]
        printed = cluster.run(
            "train", *arguments, *(f"--set={setting}" for setting in settings), environment=store.environment
        )
        print(stage_lines(printed))
        table = StoredModel.in_use(Location("", store.files, "shop/run")).index["neighbours"]
        stored = sum((table.location / shard).info().size for shard in table.shards)
        print(f"The published neighbour table: {len(table.shards)} shards, {stored / 1e9:.2f} GB in the store")
        for worker in ("worker1", "worker2"):
            sizes = [
                sum(file.stat().st_size for file in folder.glob("*"))
                for folder in Path(scratch, worker).glob("cache/tables/*/")
            ]
            print(f"Tables over 1 GB unpacked on {worker}: ", [round(size / 1e9, 2) for size in sizes if size > 1e9])


def stage_lines(printed: str) -> str:
    return "\n".join(line for line in printed.splitlines() if " s   " in line or " trees in " in line)


if __name__ == "__main__":
    app()
