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
from nextcart.model.versions import kept_versions
from nextcart.pipeline import blending, forecasting, ingesting, learning, preparing, publishing, reporting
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
    implied: bool = False
    """Whether a stage that is run alone runs this one first, if it needs it."""
    given: str | None = None
    """What else its result depends on."""


INGEST = Stage("ingest", ingesting.ingest, (), ("input", "window"))
FORECASTING = [
    Stage("intent_model", forecasting.intent_model, ("ingest",), ("intent", "catalogue", "seed"), implied=True),
    Stage("demand_model", forecasting.demand_model, ("intent_model",), ("demand",), implied=True),
]


def stages_for(settings: Settings) -> list[Stage]:
    parts = [part for part in PARTS if part.tables(settings)]
    index, forecasts = tuple(part.stage for part in parts), tuple(stage.name for stage in FORECASTING)
    return [
        INGEST,
        Stage("split", preparing.split, ("ingest",), ("split", "seed")),
        *(Stage(part.stage, partial(preparing.index_history, part), part.needs, (part.stage,)) for part in parts),
        Stage("features", learning.features, index, ("candidates", *TABLE_SETTINGS)),
        Stage("rankers", learning.rankers, ("features",), ("rankers",)),
        Stage("blend", blending.blend, ("rankers",), ("blend",)),
        Stage("refit", preparing.refit, index, ()),
        *FORECASTING,
        Stage("report", reporting.report, ("blend", "refit", *forecasts), ("report",), implied=True),
        Stage("publish", publishing.publish, ("blend", "refit", *forecasts, "report"), ("rules", "check_model")),
    ]


class Progress:
    """The records of a run's stages. A record counts while its log, settings, code and earlier stages are the same."""

    def __init__(self, run: Run) -> None:
        self._run, self._records = run, run.records
        self._records.clear()

    def recall(self, stage: Stage) -> bool:
        """Take up the stage's record, if it still counts."""
        file = self._run.record_file(stage.name)
        if set(stage.needs) <= self._records.keys() and file.exists():
            record = file.read_json()
            if record["fingerprint"] == self._fingerprint(stage) and self._is_kept(record["facts"].get("model")):
                self._records[stage.name] = record
        return stage.name in self._records

    def perform(self, stage: Stage) -> None:
        if missing := [need for need in stage.needs if need not in self._records]:
            raise InputError(
                f"The {stage.name} stage needs {missing[0]}, which has not run with this log and these settings."
            )
        file = self._run.record_file(stage.name)
        if stage is not INGEST:  # It clears all of `work` itself, and only once the new log has been read.
            file.delete()
        self._run.spark.sparkContext.setJobDescription(f"nextcart {stage.name}")
        size_shuffles(self._run.spark)
        with console.status(stage.name), measuring() as usage:
            facts = stage.work(self._run)
        self._records[stage.name] = {
            "id": uuid4().hex,
            "fingerprint": self._fingerprint(stage),
            "usage": {name: round(value, 2) for name, value in asdict(usage).items()},
            "facts": facts,
        }
        file.write_json(self._records[stage.name])
        stage_line(stage.name, usage.seconds, facts)

    def _fingerprint(self, stage: Stage) -> str:
        settings: Any = self._run.settings.model_dump(mode="json")
        own = [reduce(lambda section, name: section.get(name), key.split("."), settings) for key in stage.settings]
        inputs = [self._records[need]["id"] for need in stage.needs] or self._run.log_identity
        return hashlib.sha256(json.dumps([code_version(), own, inputs, stage.given]).encode()).hexdigest()

    def _is_kept(self, version: str | None) -> bool:
        return version is None or version in kept_versions(self._run.folder)
