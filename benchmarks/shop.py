"""Write the simulated shop at any size, as a load for the speed benchmarks. It says nothing about accuracy."""

from pathlib import Path

import pyarrow.parquet as pq
import typer

from nextcart.logs.simulate import simulate_shop


def main(sessions: int, out: Path, items: int = 100_000) -> None:
    with out.open("xb") as file:
        pq.write_table(simulate_shop(sessions, items), file)


if __name__ == "__main__":
    typer.run(main)
