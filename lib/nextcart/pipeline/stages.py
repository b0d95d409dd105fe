"""The stages of training, in order, and when one that has run must run again."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict
from functools import partial, reduce
from typing import Any, NamedTuple
from uuid import uuid4

from nextcart.errors import InputError
from nextcart.home import code_version
from nextcart.index.building import PARTS, Facts
from nextcart.model.folder import version_in_use
from nextcart.pipeline import blending, learning, preparing, publishing
from nextcart.pipeline.run import Run
from nextcart.progress import console, stage_line
from nextcart.settings.schema import Settings
from nextcart.spark.session import size_shuffles
from nextcart.usage import measuring

TABLE_SETTINGS = [f"rankers.{key}" for key in ("max_rows", "negatives", "oversampling", "features_per_action")]


class Stage(NamedTuple):
    name: str
    work: Callable[[Run], Facts]
    needs: tuple[str, ...]
    settings: tuple[str, ...]
    """The keys of the settings that its result depends on."""


def stages_for(settings: Settings) -> list[Stage]:
    parts = [part for part in PARTS if part.tables(settings)]
    index = tuple(part.stage for part in parts)
    return [
        Stage("ingest", preparing.ingest, (), ("input",)),
        Stage("split", preparing.split, ("ingest",), ("split", "seed")),
        *(Stage(part.stage, partial(preparing.index_history, part), part.needs, (part.stage,)) for part in parts),
        Stage("features", learning.features, index, ("candidates", *TABLE_SETTINGS)),
        Stage("rankers", learning.rankers, ("features",), ("rankers",)),
        Stage("blend", blending.blend, ("rankers",), ("blend",)),
        Stage("refit", preparing.refit, index, ()),
        Stage("publish", publishing.publish, ("blend", "refit"), ()),
    ]


class Progress:
    """The records of a run's stages. A record counts while its log, settings, code and earlier stages are the same."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self.records: dict[str, dict[str, Any]] = {}

    def recall(self, stage: Stage) -> bool:
        """Take up the stage's record, if it still counts."""
        file = self._run.record_file(stage.name)
        if set(stage.needs) <= self.records.keys() and file.exists():
            record = file.read_json()
            if record["fingerprint"] == self._fingerprint(stage) and self._in_use(record["facts"].get("model")):
                self.records[stage.name] = record
        return stage.name in self.records

    def perform(self, stage: Stage) -> None:
        if missing := [need for need in stage.needs if need not in self.records]:
            raise InputError(
                f"The {stage.name} stage needs {missing[0]}, which has not run with this log and these settings."
            )
        file = self._run.record_file(stage.name)
        file.delete()
        self._run.spark.sparkContext.setJobDescription(f"nextcart {stage.name}")
        size_shuffles(self._run.spark)
        with console.status(stage.name), measuring() as usage:
            facts = stage.work(self._run)
        self.records[stage.name] = {
            "id": uuid4().hex,
            "fingerprint": self._fingerprint(stage),
            "usage": {name: round(value, 2) for name, value in asdict(usage).items()},
            "facts": facts,
        }
        file.write_json(self.records[stage.name])
        stage_line(stage.name, usage.seconds, facts)

    def metrics(self) -> dict[str, Any]:
        """What `metrics.json` holds."""
        metrics: dict[str, Any] = {}
        stages = {}
        for name, record in self.records.items():
            stages[name] = record["usage"] | record["facts"]
            metrics |= stages[name].pop("metrics", {})
        return metrics | {"stages": stages}

    def _fingerprint(self, stage: Stage) -> str:
        settings: Any = self._run.settings.model_dump(mode="json")
        own = [reduce(lambda section, name: section.get(name), key.split("."), settings) for key in stage.settings]
        inputs = [self.records[need]["id"] for need in stage.needs] or self._run.log_identity
        return hashlib.sha256(json.dumps([code_version(), own, inputs]).encode()).hexdigest()

    def _in_use(self, version: str | None) -> bool:
        return version is None or version_in_use(self._run.folder) == version
