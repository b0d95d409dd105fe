"""How long work takes, and the most memory that this process and those it started held meanwhile."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil

SAMPLE_SECONDS = 0.5


@dataclass
class Measured:
    seconds: float = 0
    peak_gib: float = 0
    busy_cores: float = 0
    """On the whole machine. One task running alone shows as 1."""


@contextmanager
def measuring() -> Iterator[Measured]:
    measured, finished, started = Measured(), threading.Event(), time.perf_counter()

    def watch() -> None:
        while True:
            measured.peak_gib = max(measured.peak_gib, _held() / 2**30)
            if finished.wait(SAMPLE_SECONDS):
                return

    watcher = threading.Thread(target=watch, daemon=True)
    idle = psutil.cpu_times().idle
    watcher.start()
    try:
        yield measured
    finally:
        measured.seconds = time.perf_counter() - started
        measured.busy_cores = max(0, (psutil.cpu_count() or 1) - (psutil.cpu_times().idle - idle) / measured.seconds)
        finished.set()
        watcher.join()


def _held() -> int:
    """Mapped files are left out, where the system tells them apart: it takes their pages back when it needs them."""
    total, here = 0, psutil.Process()
    for process in [here, *here.children(recursive=True)]:
        with suppress(psutil.Error):  # It has just ended.
            memory = process.memory_info()
            total += memory.rss - getattr(memory, "shared", 0)
    return total
