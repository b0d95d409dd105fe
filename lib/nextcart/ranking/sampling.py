"""Which candidates the rankers learn from: every right one, and some wrong ones, mostly the first stage's best."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
from pandas.util import hash_array

from nextcart.logs.batch import item_rows
from nextcart.logs.split import CUT
from nextcart.names import Action
from nextcart.settings.schema import Settings


@dataclass(frozen=True)
class Sampler:
    targets: list[Action]
    """The lists that each cut gives. An over-sampled action is here several times."""
    negatives: dict[Action, float]
    cuts: dict[Action, float]
    """The share of each action's cuts that fits the row limit."""
    seed: int

    @classmethod
    def within_limit(cls, labelled: Mapping[Action, int], settings: Settings) -> "Sampler":
        """`labelled` counts the cuts with a label for each action. Rare actions take the rows they need first."""
        rankers = settings.rankers
        targets = [action for action in Action for _ in range(getattr(rankers.oversampling, action.word, 1))]
        negatives = {action: getattr(rankers.negatives, action.word) for action in Action}
        rows = {a: labelled[a] * targets.count(a) * settings.candidates.count * negatives[a] for a in Action}
        cuts, room = {}, float(rankers.max_rows)
        for number, action in enumerate(sorted(rows, key=rows.__getitem__)):
            taken = min(rows[action], room / (len(rows) - number))
            cuts[action], room = taken / (rows[action] or 1), room - taken
        return cls(targets, negatives, cuts, settings.seed)

    def groups(self, cuts: np.ndarray, number: int) -> np.ndarray:
        """For one of the targets, each cut's group."""
        return cuts * len(self.targets) + number

    def taught(self, cuts: pa.RecordBatch) -> pa.RecordBatch:
        """Without the cuts that could give no row, whatever their candidates."""
        wanted = [
            (item_rows(cuts[action.plural]).lengths > 0) & self._fit(action, self.groups(cuts[CUT].to_numpy(), number))
            for number, action in enumerate(self.targets)
        ]
        return cuts.filter(np.any(wanted, axis=0))

    def sample(self, action: Action, groups: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whether each candidate is kept, and by rank, the head start in score that undoes the sample's bias.

        A group's sample depends only on its number and the seed. One with no right candidate teaches nothing.
        """
        chances = _chances_by_rank(self.negatives[action], right.shape[1])
        drawn = self._draws(groups, 1 + len(chances))[:, 1:] < chances
        return (right.any(axis=1) & self._fit(action, groups))[:, None] & (right | drawn), -np.log(chances)

    def _fit(self, action: Action, groups: np.ndarray) -> np.ndarray:
        return self._draws(groups, 1)[:, 0] < self.cuts[action]

    def _draws(self, groups: np.ndarray, count: int) -> np.ndarray:
        """For each group, `count` numbers in [0, 1)."""
        streams = hash_array(groups.astype(np.int64) + (self.seed << 32))[:, None] + np.arange(count, dtype=np.uint64)
        return hash_array(streams.ravel()).reshape(streams.shape) / 2**64


@cache
def _chances_by_rank(share: float, count: int) -> np.ndarray:
    """Chances that fall as one over the rank, and whose mean is `share`."""
    scales = np.geomspace(1e-3, count, 1000)
    chances = np.minimum(1, scales[:, None] / np.arange(1, count + 1))
    return chances[np.argmin(abs(chances.mean(axis=1) - share))]
