"""Held-out cuts with every member's scores: what the blend is tuned on, and the run is judged by."""

from collections.abc import Iterator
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
from nextcart.names import LIST_LENGTH, Action
from nextcart.ranking.ensemble import Ensemble, best_places
from nextcart.sparse import Rows, among


class Scored(NamedTuple):
    """One action's labelled cuts, a row for each."""

    owners: np.ndarray
    labels: Rows
    candidates: np.ndarray
    scores: dict[str, np.ndarray]

    @classmethod
    def select(cls, table: pa.Table, part: str, action: Action) -> "Scored":
        rows = table.filter((pc.field(PART) == part) & (pc.field("action") == int(action))).sort_by(
            [(OWNER, "ascending"), (CUT, "ascending")]
        )

        def matrix(column: str, dtype: type) -> np.ndarray:
            content = unpacked_column(rows[column].combine_chunks())[1].view(dtype)
            return content.reshape(len(rows), -1 if len(rows) else 1)

        scores = {
            name: matrix(name, np.float32) for name in rows.column_names[rows.column_names.index("candidates") + 1 :]
        }
        return cls(
            rows[OWNER].to_numpy(), item_rows(rows["labels"].combine_chunks()), matrix("candidates", np.int32), scores
        )

    @property
    def right(self) -> np.ndarray:
        return among(self.candidates, self.labels)

    def outcome(self, lists: np.ndarray) -> Outcome:
        return Outcome(
            among(np.broadcast_to(lists, (len(self.owners), lists.shape[-1])), self.labels), self.labels.lengths
        )

    def listed_by(self, scores: np.ndarray) -> np.ndarray:
        return np.take_along_axis(self.candidates, best_places(scores, LIST_LENGTH), axis=1)


def members_of(model: StoredModel) -> list[str]:
    return [FIRST_STAGE, *model.boosters]


def score_cuts(cuts: DataFrame, model: StoredModel) -> DataFrame:
    """A row for each cut and labelled action. Its last columns are the candidates and each member's scores."""
    packed = ", ".join(f"{name} binary" for name in ["candidates", *members_of(model)])
    return cuts.mapInArrow(
        partial(_scored, model), f"{OWNER} long, {CUT} int, {PART} string, action int, labels array<int>, {packed}"
    )


def _scored(model: StoredModel, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    shortlister = Shortlister(open_index(model.index), model.recipe.candidates)
    ensemble = Ensemble(model.recipe.features, model.boosters)
    wanted = dict.fromkeys(members_of(model), sorted(set(model.recipe.ranked_as().values())))
    for cuts in in_batches(batches):
        shortlist = shortlister.shortlist(Sessions.from_arrow(cuts))
        scores = ensemble.scores(shortlist, wanted)
        for action, target in model.recipe.ranked_as().items():
            columns = {name: cuts[name] for name in (OWNER, CUT, PART)}
            columns |= {"action": np.full(len(cuts), action, np.int32), "labels": cuts[action.plural]}
            matrices = {"candidates": shortlist.items, **scores[target]}
            columns |= {name: packed_column(np.arange(len(cuts) + 1), matrix) for name, matrix in matrices.items()}
            yield pa.record_batch(columns).filter(item_rows(cuts[action.plural]).lengths > 0)
