"""The feature table that the rankers learn from: a row for each sampled candidate of each cut and target."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from nextcart.candidates.shortlist import Shortlister, in_batches
from nextcart.index.tables import StoredTable, open_index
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
FEATURES = "features"
# The fields of a `Sample`.
EVEN = "even"
HARD = "hard"
HANDICAP = "handicap"
SCHEMA = (
    f"{OWNER} long, {GROUP} int, {TARGET} int, {POSITION} int, {LABEL} int, {VALIDATION} boolean, "
    f"{EVEN} boolean, {HARD} boolean, {HANDICAP} double, {FEATURES} array<float>"
)

VALIDATION_SHARE = 0.1


class Examples(NamedTuple):
    """Rows of the table, in order of their groups, for a booster that trains in one process."""

    features: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    handicaps: np.ndarray

    @classmethod
    def of(cls, rows: pa.Table) -> "Examples":
        features = rows[FEATURES].combine_chunks().flatten().to_numpy().reshape(len(rows), -1)
        return cls(features, rows[LABEL].to_numpy(), rows[GROUP].to_numpy(), rows[HANDICAP].to_numpy())

    @property
    def sizes(self) -> np.ndarray:
        return np.unique(self.groups, return_counts=True)[1]


def feature_names(cuts: pa.RecordBatch, index: Mapping[str, StoredTable], settings: Candidates) -> list[str]:
    """The features that vary over a sample of cuts. In a log with no carts, a third of them do not."""
    features = Shortlister(open_index(index), settings).shortlist(Sessions.from_arrow(cuts)).features
    return [name for name, values in features.items() if len(np.unique(values)) > 1]


def feature_table(cuts: DataFrame, index: Mapping[str, StoredTable], names: list[str], settings: Settings) -> DataFrame:
    """FEATURES holds the named features and then the target."""
    labelled = cuts.select(*(F.count_if(F.size(action.plural) > 0) for action in Action)).collect()[0]
    sampler = Sampler.within_limit(dict(zip(Action, labelled, strict=True)), settings)
    marked = cuts.withColumn(VALIDATION, chance(OWNER, settings.seed) < VALIDATION_SHARE)
    return marked.mapInArrow(partial(sampled_rows, index, settings.candidates, names, sampler), SCHEMA)


def by_session(table: DataFrame, workers: int) -> DataFrame:
    """Exactly one partition for each worker, with whole sessions, in an order that is the same on every run."""
    # Given a count, adaptive execution does not merge partitions, and SynapseML would wait forever if it did.
    return table.repartition(workers, OWNER).sortWithinPartitions(GROUP, POSITION)


def sampled_rows(
    index: Mapping[str, StoredTable],
    settings: Candidates,
    names: list[str],
    sampler: Sampler,
    batches: Iterable[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    shortlister = Shortlister(open_index(index), settings)
    for cuts in in_batches(batches):
        shortlist = shortlister.shortlist(Sessions.from_arrow(cuts))
        matrix = shortlist.matrix(names).reshape(len(names), *shortlist.items.shape)
        for number, action in enumerate(sampler.targets):
            right = among(shortlist.items, item_rows(cuts[action.plural]))
            groups = cuts[CUT].to_numpy() * len(sampler.targets) + number
            sample = sampler.sample(action, groups, right)
            cut, position = np.nonzero(sample.even | sample.hard)
            features = np.full((len(cut), len(names) + 1), action, np.float32)
            features[:, :-1] = matrix[:, cut, position].T
            offsets = np.arange(len(cut) + 1, dtype=np.int32) * features.shape[1]
            yield pa.record_batch(
                {
                    OWNER: cuts[OWNER].take(cut),
                    GROUP: groups[cut],
                    TARGET: np.full(len(cut), action, np.int32),
                    POSITION: position.astype(np.int32),
                    LABEL: right[cut, position].astype(np.int32),
                    VALIDATION: cuts[VALIDATION].take(cut),
                    EVEN: sample.even[cut, position],
                    HARD: sample.hard[cut, position],
                    HANDICAP: sample.handicaps[position],
                    FEATURES: pa.ListArray.from_arrays(offsets, features.ravel()),
                }
            )
