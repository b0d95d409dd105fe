"""Held-out cuts with every member's scores: what the blend is tuned on, and the run is judged by."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from nextcart.candidates.shortlist import FIRST_STAGE, Shortlister, in_batches
from nextcart.evaluation.metrics import Outcome
from nextcart.index.tables import open_index, packed_column, unpacked_column
from nextcart.logs.batch import Sessions, item_rows
from nextcart.logs.split import CUT, OWNER, PART
from nextcart.model.folder import StoredModel
from nextcart.names import ACTION, ITEMS, LIST_LENGTH, Action
from nextcart.ranking.ensemble import SCORING_FEATURES, Ensemble, best_places
from nextcart.sparse import Rows, among

COLUMNS = {
    OWNER: "long",
    CUT: "int",
    PART: "string",
    ACTION: "int",
    ITEMS: "array<int>",
    "labels": "array<int>",
    "candidates": "binary",
    "origins": "binary",
}
"""After these comes each member's scores."""


class Scored(NamedTuple):
    """One action's labelled cuts, a row for each."""

    owners: np.ndarray
    prefixes: Rows
    labels: Rows
    candidates: np.ndarray
    origins: np.ndarray
    scores: dict[str, np.ndarray]

    @classmethod
    def select(cls, table: pa.Table, part: str, action: Action) -> "Scored":
        rows = table.filter((pc.field(PART) == part) & (pc.field(ACTION) == int(action)))
        rows = rows.sort_by(CUT)

        def matrix(column: str, dtype: type) -> np.ndarray:
            content: np.ndarray = unpacked_column(rows[column].combine_chunks())[1].view(dtype)
            return content.reshape(len(rows), -1 if len(rows) else 1)

        prefixes, labels = (item_rows(rows[column].combine_chunks()) for column in (ITEMS, "labels"))
        scores = {member: matrix(member, np.float32) for member in rows.column_names[len(COLUMNS) :]}
        return cls(
            rows[OWNER].to_numpy(), prefixes, labels, matrix("candidates", np.int32), matrix("origins", np.int8), scores
        )

    @classmethod
    def by_action(cls, table: pa.Table, part: str) -> dict[Action, "Scored"]:
        return {action: cls.select(table, part, action) for action in Action}

    @property
    def right(self) -> np.ndarray:
        return among(self.candidates, self.labels)

    def outcome(self, lists: np.ndarray) -> Outcome:
        """For a list for each cut, or one for them all."""
        return Outcome(
            among(np.broadcast_to(lists, (len(self.owners), lists.shape[-1])), self.labels), self.labels.lengths
        )

    def listed_by(self, scores: np.ndarray) -> np.ndarray:
        return np.take_along_axis(self.candidates, best_places(scores, LIST_LENGTH), axis=1)


def members_of(model: StoredModel) -> list[str]:
    """The first stage, then all that can be blended."""
    return [FIRST_STAGE, *model.rankers, *(network for network in SCORING_FEATURES if network in model.index)]


def score_cuts(cuts: DataFrame, model: StoredModel) -> DataFrame:
    """A row for each cut and labelled action."""
    columns = COLUMNS | dict.fromkeys(members_of(model), "binary")
    return cuts.mapInArrow(partial(scored_rows, model), ", ".join(f"{name} {kind}" for name, kind in columns.items()))


def scored_rows(model: StoredModel, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    shortlister = Shortlister(open_index(model.index), model.recipe.candidates)
    ensemble = Ensemble(model.recipe.features, model.recipe.selection, model.rankers)
    wanted = dict.fromkeys(members_of(model), sorted(set(model.recipe.ranked_as().values())))
    for cuts in in_batches(batches):
        shortlist = shortlister.shortlist(Sessions.from_arrow(cuts))
        scores, origins = ensemble.scores(shortlist, wanted), shortlister.origins(shortlist)
        for action, target in model.recipe.ranked_as().items():
            columns = {name: cuts[name] for name in (OWNER, CUT, PART)}
            columns |= {ACTION: np.full(len(cuts), action, np.int32), ITEMS: cuts[ITEMS], "labels": cuts[action.plural]}
            matrices = {"candidates": shortlist.items, "origins": origins, **scores[target]}
            columns |= {name: packed_column(np.arange(len(cuts) + 1), matrix) for name, matrix in matrices.items()}
            yield pa.record_batch(columns).filter(item_rows(cuts[action.plural]).lengths > 0)
