"""One evaluator for every booster's trees.

A tree's leaves are the bits of a word, left to right. Every split that sends a row right clears the leaves on
its left, and the lowest bit that remains is the row's leaf (the idea of QuickScorer). There is no branch, so a
split is tested on many rows at once. Splits on the target are applied last, so three lists cost little more than one.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from nextcart.kernels import kernel
from nextcart.names import Action

TARGET = "target"
"""The feature that says which action's list is being ranked. It is a booster's last."""
BLOCK = 128  # Rows. The last block is padded: a loop of a known length compiles to vector instructions alone.


class Split(NamedTuple):
    feature: int
    threshold: np.float32
    """A row goes right when its value is above this."""
    missing_right: bool
    left_leaves: int
    """The bits of the leaves that such a row cannot reach."""


class Tree(NamedTuple):
    splits: list[Split]
    leaves: Sequence[float]


class Forest(NamedTuple):
    split_offsets: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    missing_right: np.ndarray
    kept_leaves: np.ndarray
    target_leaves: np.ndarray
    """For each action and tree, the leaves that the splits on the target leave."""
    leaf_values: np.ndarray

    @classmethod
    def of(cls, trees: list[Tree], target: int) -> "Forest":
        """`target` is the position of TARGET among the features."""
        width = max([32, *(len(tree.leaves) for tree in trees)])
        word: Any = np.uint32 if width == 32 else np.uint64
        target_leaves = np.full((len(Action), len(trees)), ~word(0))
        leaf_values = np.zeros((len(trees), width), np.float32)
        splits, offsets = [], [0]
        for number, tree in enumerate(trees):
            leaf_values[number, : len(tree.leaves)] = tree.leaves
            for split in tree.splits:
                if split.feature == target:
                    target_leaves[np.arange(len(Action)) > split.threshold, number] &= ~word(split.left_leaves)
                else:
                    splits.append(split)
            offsets.append(len(splits))
        kinds = (np.uint64, np.float32, np.bool_, word)
        features, thresholds, missing, left = (np.array([s[at] for s in splits], kind) for at, kind in enumerate(kinds))
        return cls(np.array(offsets), features, thresholds, missing, ~left, target_leaves, leaf_values)

    def scores(self, matrix: np.ndarray, targets: Sequence[Action]) -> np.ndarray:
        """For a matrix with a row for each feature, a row of scores for each target."""
        return _scores(self, matrix, np.array(targets, np.int64))


@kernel
def _scores(forest: Forest, matrix: np.ndarray, targets: np.ndarray) -> np.ndarray:
    scores = np.zeros((len(targets), matrix.shape[1] + BLOCK), np.float32)
    block, reachable = np.zeros((len(matrix), BLOCK), np.float32), np.zeros(BLOCK, forest.kept_leaves.dtype)
    every = ~reachable[0]
    for first in range(0, matrix.shape[1], BLOCK):
        for feature in range(len(matrix)):
            for row, value in enumerate(matrix[feature, first : first + BLOCK]):
                block[feature, row] = value
        for tree in range(len(forest.leaf_values)):
            for row in range(BLOCK):
                reachable[row] = every
            for split in range(np.uint64(forest.split_offsets[tree]), np.uint64(forest.split_offsets[tree + 1])):
                tested, threshold, kept = forest.features[split], forest.thresholds[split], forest.kept_leaves[split]
                if forest.missing_right[split]:
                    for row in range(BLOCK):
                        reachable[row] &= every if block[tested, row] <= threshold else kept
                else:
                    for row in range(BLOCK):
                        reachable[row] &= kept if block[tested, row] > threshold else every
            leaf_values = forest.leaf_values[tree]
            for at in range(len(targets)):
                allowed, sums = forest.target_leaves[targets[at], tree], scores[at, first : first + BLOCK]
                for row in range(BLOCK):
                    sums[row] += leaf_values[np.uint64(trailing_zeros(reachable[row] & allowed))]  # type: ignore[call-arg]
    return scores[:, : matrix.shape[1]].copy()
