"""Which of a run's models is in use. `current.json` is written after the model, so a reader never sees half of one."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from nextcart.errors import InputError
from nextcart.locking import locked
from nextcart.storage import Location

MANIFEST = "model.json"
CURRENT = "current.json"
METRICS = "metrics.json"
REPORT = "report.html"
VERSION = r"\d{8}-\d{6}-\d{3}"


def new_version() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"[:-3]


def model_folder(run: Location, version: str) -> Location:
    return run / "models" / version


def version_in_use(run: Location) -> str | None:
    return next(reversed(_history(run)), None)


def folder_in_use(run: Location) -> Location:
    """`run` may also be a model's own folder."""
    if (run / MANIFEST).exists():
        return run
    if not (version := version_in_use(run)):
        raise InputError(f"There is no model in {run}. Train one with: nextcart train LOG --out {run}")
    return model_folder(run, version)


def kept_versions(run: Location) -> list[str]:
    """Oldest first."""
    return [folder.name for folder in _own_folders(run) if (folder / MANIFEST).exists()]


def put_in_use(run: Location, version: str, keep: int) -> None:
    """Switch readers to a model. Keep the one that it replaces, and the newest others, up to `keep` in all."""
    history = [version]
    with suppress(InputError):  # A damaged record is replaced.
        history = [*_history(run), version]
    kept = list(dict.fromkeys([*history[-2:], *reversed(kept_versions(run))]))[:keep]
    _save(run, [each for each in history if each in kept])
    for folder in _own_folders(run):
        if folder.name not in kept:
            (folder / MANIFEST).delete()  # First, so that what a killed run leaves is no model.
            folder.delete()


def roll_back(run: Location, to: str | None, verify: Callable[[Location], object]) -> tuple[str, str]:
    """Put a kept model in use: by default, the one that was before. Returns the versions from and to."""
    if folder_in_use(run) == run:
        raise InputError(f"{run} is one model's folder. rollback takes the run folder that holds it.")
    with locked(run):
        history, kept = _history(run), kept_versions(run)
        earlier = [version for version in history[:-1] if version in kept]
        if (wanted := to or next(reversed(earlier), None)) not in kept:
            problem = f"has no model {to}" if to else "has no earlier model to go back to"
            raise InputError(f"{run} {problem}. It keeps: {', '.join(kept)}.")
        verify(model_folder(run, wanted))
        _save(run, [*(earlier[: earlier.index(wanted)] if wanted in earlier else earlier), wanted])
        for file in (model_folder(run, wanted) / name for name in (METRICS, REPORT)):
            if file.exists():
                file.copy_to(run / file.name)
    return history[-1], wanted


def _history(run: Location) -> list[str]:
    """The models that have been in use and were not rolled back, with the one in use last."""
    if not (run / CURRENT).exists():
        return []
    current = (run / CURRENT).read_json()
    if not isinstance(current, dict) or "model" not in current:
        raise InputError(f"{run / CURRENT} is damaged: it names no model.")
    if "earlier" not in current:  # As formats 1 and 2 wrote it.
        current["earlier"] = [version for version in kept_versions(run) if version < current["model"]]
    return [*current["earlier"], current["model"]]


def _save(run: Location, history: list[str]) -> None:
    (run / CURRENT).write_json({"model": history[-1], "earlier": history[:-1]})


def _own_folders(run: Location) -> list[Location]:
    return [folder for folder in (run / "models").children() if re.fullmatch(VERSION, folder.name)]
