"""Loading a model, and answering sessions of ten events from a log: in this process, and over HTTP.

The client runs on the same cores as the server. A request that an earlier one held up is timed from when it was due.
"""

import asyncio
import json
import re
import subprocess
import sys
import time
from itertools import count, cycle
from pathlib import Path

import duckdb
import numpy as np
import typer
import uvloop

from benchmarks import measuring
from nextcart import Recommender

CONNECTIONS = 32
SESSIONS = """SELECT list({'aid': aid, 'ts': ts, 'type': type} ORDER BY ts)[:10] FROM read_parquet(?)
              GROUP BY session HAVING count(*) >= 10 ORDER BY hash(session) LIMIT 3000"""
LOADING = """import sys, time; started = time.perf_counter(); import nextcart; load = nextcart.Recommender.load
imported = time.perf_counter(); load(sys.argv[1]); print(imported - started, time.perf_counter() - imported)"""


def main(run: Path, log: Path, seconds: float = 5) -> None:
    sessions = [events for (events,) in duckdb.execute(SESSIONS, [str(log)]).fetchall()]
    model, waits = Recommender.load(run), []
    importing, loading = map(float, measuring.run("-c", LOADING, run)[1].split())
    print(f"In a new process, the import takes {importing:.2f} s and `load` {loading:.2f} s.\n")
    print("| | Answers a second | Median, ms | p90 | p99 |\n|---|---|---|---|---|")
    for events in sessions:
        started = time.perf_counter()
        model.recommend(events)
        waits.append(time.perf_counter() - started)
    show("In process", waits, sum(waits))

    bodies = [json.dumps({"events": events}).encode() for events in sessions]
    with subprocess.Popen(
        [sys.executable, "-m", "nextcart", "serve", run, "--port=0"], stderr=subprocess.PIPE
    ) as server:
        try:
            port = int(re.search(rb":(\d+)$", server.stderr.readline())[1])
            for rate in (250, 500, 750, None):
                name = f"HTTP, asked {rate} times a second" if rate else f"HTTP, {CONNECTIONS} at once, flat out"
                show(name, *uvloop.run(load(port, bodies, rate, seconds)))
        finally:
            server.terminate()


async def load(port: int, bodies: list[bytes], rate: int | None, seconds: float) -> tuple[list[float], float]:
    head = (
        b"POST /recommend HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    )
    connections = [await asyncio.open_connection("127.0.0.1", port) for _ in range(CONNECTIONS)]
    requests, waits, start = cycle(head % len(body) + body for body in bodies), [], time.perf_counter()

    async def ask(first: int) -> None:
        reader, writer = connections[first]
        for number in count(first, CONNECTIONS):
            due = start + number / rate if rate else time.perf_counter()
            if due > start + seconds:
                break
            if due > time.perf_counter():
                await asyncio.sleep(due - time.perf_counter())
                due = time.perf_counter()
            writer.write(next(requests))
            headers = await reader.readuntil(b"\r\n\r\n")
            assert headers.startswith(b"HTTP/1.1 200"), headers
            await reader.readexactly(int(re.search(rb"content-length: (\d+)", headers)[1]))
            waits.append(time.perf_counter() - due)
        writer.close()

    await asyncio.gather(*map(ask, range(CONNECTIONS)))
    return waits, time.perf_counter() - start


def show(name: str, waits: list[float], seconds: float) -> None:
    quantiles = " | ".join(f"{1000 * wait:.2f}" for wait in np.quantile(waits, [0.5, 0.9, 0.99]))
    print(f"| {name} | {len(waits) / seconds:,.0f} | {quantiles} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
