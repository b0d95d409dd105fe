"""The time and memory of a piece of work."""

import subprocess
import sys
from pathlib import Path

from nextcart.evaluation.labels import evaluate
from nextcart.storage import Location
from nextcart.usage import Measured, measuring

__all__ = ["Measured", "measuring", "nextcart", "run", "scores"]


def run(*arguments: object, python: object = sys.executable) -> tuple[Measured, str]:
    """Run a Python program, and return what it printed too."""
    with measuring() as measured:
        done = subprocess.run(
            [str(word) for word in (python, *arguments)], stdout=subprocess.PIPE, check=True, text=True
        )
    return measured, done.stdout


def nextcart(*arguments: object) -> Measured:
    measured, printed = run("-m", "nextcart", *arguments)
    print(printed, file=sys.stderr)
    return measured


def scores(lists: Path, log: Path) -> dict[str, float]:
    return evaluate(Location.of(lists), Location.of(log / "labels.jsonl"))
