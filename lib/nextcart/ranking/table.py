"""The feature table that the rankers learn from: a row for each sampled candidate of each cut and target."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from nextcart.candidates.shortlist import Shortlister, in_batches
from nextcart.index.tables import StoredTable, open_index, packed_column, unpacked_column
from nextcart.logs.batch import Sessions, item_rows
from nextcart.logs.split import CUT, OWNER, chance
from nextcart.names import Action
from nextcart.ranking.forest import TARGET
from nextcart.ranking.sampling import Sampler
from nextcart.settings.schema import Candidates, Settings
from nextcart.sparse import among

GROUP = "group"
"""A number for the cut and target, whose rows are ranked against each other. XGBoost keeps only 32 bits of it."""
POSITION = "position"
LABEL = "label"
VALIDATION = "validation"
HANDICAP = "handicap"
FEATURES = "features"
"""The named features and then the target, as packed floats."""
SCHEMA = (
    f"{OWNER} long, {GROUP} int, {TARGET} int, {POSITION} int, {LABEL} int, {VALIDATION} boolean, "
    f"{HANDICAP} double, {FEATURES} binary"
)

VALIDATION_SHARE = 0.1

Selection = dict[str, list[str]]
"""By action, the features that it keeps. An action that is not named keeps them all."""


class Examples(NamedTuple):
    """Rows of the table, in order of their groups, for a ranker that trains in one process."""

    features: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    handicaps: np.ndarray
    targets: np.ndarray
    validation: np.ndarray
    owners: np.ndarray

    @classmethod
    def of(cls, rows: pa.Table) -> "Examples":
        features = np.concatenate([feature_matrix(chunk) for chunk in rows[FEATURES].chunks if len(chunk)])
        others = (LABEL, GROUP, HANDICAP, TARGET, VALIDATION, OWNER)
        unordered = cls(features, *(rows[name].to_numpy() for name in others))
        return unordered.where(np.lexsort((rows[POSITION].to_numpy(), unordered.groups)))

    @property
    def sizes(self) -> np.ndarray:
        return np.unique(self.groups, return_counts=True)[1]

    def where(self, chosen: np.ndarray) -> "Examples":
        return Examples(*(column[chosen] for column in self))

    def parted(self) -> tuple["Examples", "Examples"]:
        """The training rows and the validation rows."""
        return self.where(~self.validation), self.where(self.validation)


def feature_names(cuts: pa.RecordBatch, index: Mapping[str, StoredTable], settings: Candidates) -> list[str]:
    """The features that vary over a sample of cuts. In a log with no carts, a third of them do not."""
    features = Shortlister(open_index(index), settings).shortlist(Sessions.from_arrow(cuts)).features
    return [name for name, values in features.items() if len(np.unique(values)) > 1]


def feature_table(
    cuts: DataFrame, index: Mapping[str, StoredTable], names: list[str], selection: Selection, settings: Settings
) -> DataFrame:
    labelled = cuts.select(*(F.count_if(F.size(action.plural) > 0) for action in Action)).collect()[0]
    sampler = Sampler.within_limit(dict(zip(Action, labelled, strict=True)), settings)
    marked = cuts.withColumn(VALIDATION, chance(OWNER, settings.seed) < VALIDATION_SHARE)
    work = partial(sampled_rows, index, settings.candidates, names, selection, sampler)
    return marked.mapInArrow(work, SCHEMA)


def sampled_rows(
    index: Mapping[str, StoredTable],
    settings: Candidates,
    names: list[str],
    selection: Selection,
    sampler: Sampler,
    batches: Iterable[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    shortlister = Shortlister(open_index(index), settings)
    for cuts in in_batches(map(sampler.taught, batches)):
        shortlist = shortlister.shortlist(Sessions.from_arrow(cuts))
        matrix = shortlist.matrix(names).reshape(len(names), *shortlist.items.shape)
        for number, action in enumerate(sampler.targets):
            right = among(shortlist.items, item_rows(cuts[action.plural]))
            groups = sampler.groups(cuts[CUT].to_numpy(), number)
            kept, handicaps = sampler.sample(action, groups, right)
            cut, position = np.nonzero(kept)
            features = np.full((len(cut), len(names) + 1), action, np.float32)
            features[:, :-1] = matrix[:, cut, position].T
            features[:, np.flatnonzero(~np.isin(names, selection.get(action.plural, names)))] = 0
            yield pa.record_batch(
                {
                    OWNER: cuts[OWNER].take(cut),
                    GROUP: groups[cut],
                    TARGET: np.full(len(cut), action, np.int32),
                    POSITION: position.astype(np.int32),
                    LABEL: right[cut, position].astype(np.int32),
                    VALIDATION: cuts[VALIDATION].take(cut),
                    HANDICAP: handicaps[position],
                    FEATURES: packed_column(np.arange(len(cut) + 1), features),
                }
            )


def feature_matrix(features: pa.Array) -> np.ndarray:
    return unpacked_column(features)[1].view(np.float32).reshape(len(features), -1)
