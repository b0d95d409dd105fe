"""Which candidates the rankers learn from: every right one, and a sample of the wrong ones.

There are two samples of the same size. One keeps wrong candidates evenly. The other, the hard one, favours the first
stage's best. Rankers that learnt from different samples blend better.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from pandas.util import hash_array

from nextcart.names import Action
from nextcart.settings.schema import Settings


class Sample(NamedTuple):
    """Whether each candidate of each cut is kept."""

    even: np.ndarray
    hard: np.ndarray
    handicaps: np.ndarray
    """By rank, the head start in score that undoes the hard sample's bias: minus the log of the chance to be kept."""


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

    def sample(self, action: Action, groups: np.ndarray, right: np.ndarray) -> Sample:
        """A group's sample depends only on its number and the seed. One with no right candidate teaches nothing."""
        count = right.shape[1]
        draws = _draws(groups.astype(np.int64) + (self.seed << 32), 2 * count + 1)
        taught = right.any(axis=1, keepdims=True) & (draws[:, -1:] < self.cuts[action])
        chances = _chances_by_rank(self.negatives[action], count)
        even, hard = draws[:, :count] < self.negatives[action], draws[:, count:-1] < chances
        return Sample(taught & (right | even), taught & (right | hard), -np.log(chances))


@cache
def _chances_by_rank(share: float, count: int) -> np.ndarray:
    """Chances that fall as one over the rank, and whose mean is `share`."""
    scales = np.geomspace(1e-3, count, 1000)
    chances = np.minimum(1, scales[:, None] / np.arange(1, count + 1))
    return chances[np.argmin(abs(chances.mean(axis=1) - share))]


def _draws(keys: np.ndarray, count: int) -> np.ndarray:
    """For each key, `count` numbers in [0, 1)."""
    streams = hash_array(keys)[:, None] + np.arange(count, dtype=np.uint64)
    return hash_array(streams.ravel()).reshape(streams.shape) / 2**64
