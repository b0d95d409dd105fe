"""The checks that a model must pass before it is put in use."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextcart.errors import InputError, NotPublishedError
from nextcart.evaluation.contest import contest
from nextcart.index.building import PARTS, Facts, Site, stored_index
from nextcart.index.tables import StoredTable
from nextcart.logs.batch import one_batch
from nextcart.logs.split import CUT, OWNER, history
from nextcart.model.folder import StoredModel
from nextcart.model.versions import version_in_use
from nextcart.names import TIMES
from nextcart.pipeline.preparing import descriptions_before
from nextcart.pipeline.run import Run
from nextcart.spark.cluster import on_executor

MOST_CUTS = 3000
FEWEST_SESSIONS = 30


class Entry(NamedTuple):
    """A new model, as it can be judged on sessions that its index has not seen."""

    cuts: pa.Table | None
    """None if the log is too short to hold any sessions back."""
    cutoff: int
    model: StoredModel
    """Its index ends at the cut-off."""
    simplified: Callable[[StoredModel], StoredModel] | None = None
    """What to take of both models for a first look, if the index has only some tables."""


def check_model(run: Run, enter: Callable[[], Entry], whole: StoredModel) -> Facts:
    """Fail if it is clearly worse than the popular list, or than the model in use on sessions newer than both."""
    if not run.settings.check_model:
        return {"notes": ["The model is published unchecked: check_model is false."]}
    if (entry := enter()).cuts is None:
        return {"notes": ["The model is published unchecked: the log is too small to tell."]}
    rivals: dict[str, StoredModel | None] = {"the popular list": None}
    notes, verdicts = [], {}
    try:
        rivals |= {"the model in use": StoredModel.in_use(run.folder)} if version_in_use(run.folder) else {}
    except InputError as problem:
        notes.append(f"Not compared with the model in use. {problem}")
    for name, rival in rivals.items():
        since = max(entry.cutoff, rival.newest_event + 1 if rival else 0)
        cuts = entry.cuts.filter(pc.greater_equal(pc.list_element(entry.cuts[TIMES], 0), since)).sort_by(CUT)
        cuts = one_batch(cuts.take(np.arange(0, len(cuts), 1 + len(cuts) // MOST_CUTS)))
        if (sessions := len(cuts[OWNER].unique())) < FEWEST_SESSIONS:
            notes.append(f"Not compared with {name}: {sessions} sessions are new to both, too few to tell.")
            continue
        simplified = entry.simplified or (lambda model: model)
        verdict = on_executor(run.spark, contest, cuts, simplified(entry.model), rival and simplified(rival))
        if verdict.clearly_worse and (entry.simplified or since > entry.cutoff):
            # A partial index, or one that is older than its rival's, may be all that is wrong.
            fair = replace(whole, index=trial_index(run, since, list(whole.index)))
            verdict = on_executor(run.spark, contest, cuts, fair, rival)
        if verdict.clearly_worse:
            raise NotPublishedError(
                f"Not published: on {sessions:,} new sessions its recall is {verdict.recall:.3f}, and that of {name} "
                f"is {verdict.rival_recall:.3f}.\nRun `nextcart check` on the log. Any earlier model is still in use. "
                "To publish it anyway: --set check_model=false"
            )
        verdicts[name.removeprefix("the ").replace(" ", "_")] = verdict._asdict()
    return {"against": verdicts, "notes": notes}


def trial_index(run: Run, cutoff: int, tables: list[str]) -> dict[str, StoredTable]:
    """Some of an index, of the events before a cut-off."""
    folder, width = run.work / "trial-index", run.facts("ingest")["items"]
    folder.delete()
    site = Site(history(run.sessions, cutoff), descriptions_before(run, cutoff), width, folder, run.settings)
    for part in PARTS:
        if set(part.tables(run.settings)) & set(tables):
            part.build(site)
    return stored_index(folder, run.settings) | {"ids": StoredTable.at(run.work / "ids")}
