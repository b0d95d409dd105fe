"""The feature table that the rankers learn from: a row for each sampled candidate of each cut and target."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pandas.util import hash_array
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from nextcart.candidates.shortlist import Shortlister, in_batches
from nextcart.index.tables import StoredTable, open_index
from nextcart.logs.batch import Sessions, item_rows
from nextcart.logs.split import CUT, OWNER, chance
from nextcart.names import Action
from nextcart.ranking.forest import TARGET
from nextcart.settings.schema import Candidates, Settings
from nextcart.sparse import among

GROUP = "group"
"""A number for the cut and target, whose rows are ranked against each other. XGBoost keeps only 32 bits of it."""
POSITION = "position"
LABEL = "label"
VALIDATION = "validation"
FEATURES = "features"
EVEN = "even"
"""Whether the row is in the sample that keeps wrong candidates evenly."""
HARD = "hard"
"""Whether it is in the one that keeps as many, but favours the first stage's best. Two samples blend better."""
HANDICAP = "handicap"
"""A head start in score, which undoes the bias of the HARD sample: minus the log of the chance to be in it."""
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
    """FEATURES holds the named features and then the target. A cut with no right candidate is left out."""
    keyed = cuts.withColumn(VALIDATION, chance(OWNER, settings.seed) < VALIDATION_SHARE)
    return keyed.mapInArrow(partial(sampled_rows, index, names, _group_shares(cuts, settings), settings), SCHEMA)


def by_session(table: DataFrame, workers: int) -> DataFrame:
    """Exactly one partition for each worker, with whole sessions, in an order that is the same on every run."""
    # Given a count, adaptive execution does not merge partitions, and SynapseML would wait forever if it did.
    return table.repartition(workers, OWNER).sortWithinPartitions(GROUP, POSITION)


def _group_shares(cuts: DataFrame, settings: Settings) -> dict[Action, float]:
    """The share of each target's cuts that fits the row limit. Rare targets take what they need first."""
    labelled = cuts.select(*(F.count_if(F.size(action.plural) > 0) for action in Action)).collect()[0]
    rows = {}
    for action, copies in _copies(settings).items():
        rows[action] = (
            labelled[action] * copies * settings.candidates.count * getattr(settings.rankers.negatives, action.word)
        )
    shares, room = {}, float(settings.rankers.max_rows)
    for number, action in enumerate(sorted(rows, key=rows.__getitem__)):
        taken = min(rows[action], room / (len(rows) - number))
        shares[action], room = taken / (rows[action] or 1), room - taken
    return shares


def _copies(settings: Settings) -> dict[Action, int]:
    return {action: getattr(settings.rankers.oversampling, action.word, 1) for action in Action}


def sampled_rows(
    index: Mapping[str, StoredTable],
    names: list[str],
    shares: dict[Action, float],
    settings: Settings,
    batches: Iterable[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    shortlister = Shortlister(open_index(index), settings.candidates)
    lists = [action for action, copies in _copies(settings).items() for _ in range(copies)]
    for cuts in in_batches(batches):
        shortlist = shortlister.shortlist(Sessions.from_arrow(cuts))
        matrix, count = shortlist.matrix(names), shortlist.items.shape[1]
        for number, action in enumerate(lists):
            right = among(shortlist.items, item_rows(cuts[action.plural]))
            groups = cuts[CUT].to_numpy() * len(lists) + number
            draws, kept = (
                _draws(groups.astype(np.int64) + (settings.seed << 32), 2 * count + 1),
                getattr(settings.rankers.negatives, action.word),
            )
            taught, chances = right.any(axis=1) & (draws[:, -1] < shares[action]), _chances_by_rank(kept, count)
            even, hard = right | (draws[:, :count] < kept), right | (draws[:, count:-1] < chances)
            cut, position = np.nonzero((even | hard) & taught[:, None])
            features = np.full((len(cut), len(names) + 1), action, np.float32)
            features[:, :-1] = matrix[:, cut * count + position].T
            offsets = np.arange(len(cut) + 1, dtype=np.int32) * features.shape[1]
            yield pa.record_batch(
                {
                    OWNER: cuts[OWNER].take(cut),
                    GROUP: groups[cut],
                    TARGET: np.full(len(cut), action, np.int32),
                    POSITION: position.astype(np.int32),
                    LABEL: right[cut, position].astype(np.int32),
                    VALIDATION: cuts[VALIDATION].take(cut),
                    EVEN: even[cut, position],
                    HARD: hard[cut, position],
                    HANDICAP: -np.log(chances)[position],
                    FEATURES: pa.ListArray.from_arrays(offsets, features.ravel()),
                }
            )


@cache
def _chances_by_rank(share: float, count: int) -> np.ndarray:
    """Chances that fall as one over the rank, and whose mean is `share`."""
    scales = np.geomspace(1e-3, count, 1000)
    chances = np.minimum(1, scales[:, None] / np.arange(1, count + 1))
    return chances[np.argmin(abs(chances.mean(axis=1) - share))]


def _draws(keys: np.ndarray, count: int) -> np.ndarray:
    """For each key, `count` numbers in [0, 1) that depend on nothing else."""
    return (
        hash_array((hash_array(keys)[:, None] + np.arange(count, dtype=np.uint64)).ravel()).reshape(len(keys), count)
        / 2**64
    )
