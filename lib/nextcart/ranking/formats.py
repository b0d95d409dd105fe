"""The boosters' own model files as trees, without importing the boosters."""

import json
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nextcart.ranking.forest import Split, Tree

LIGHTGBM_DEFAULT_LEFT = 2  # Bits of a split's `decision_type`.
LIGHTGBM_KNOWS_MISSING = 8
LIGHTGBM_ZERO = float(np.float32(1e-35))


class Node(NamedTuple):
    feature: int
    threshold: np.float32
    missing_right: bool
    left: int
    right: int


def lightgbm_trees(model: str) -> list[Tree]:
    return [_lightgbm_tree(text) for text in model.partition("\nend of trees")[0].split("\nTree=")[1:]]


def xgboost_trees(model: str) -> list[Tree]:
    learner = json.loads(model)["learner"]
    base = float(learner["learner_model_param"]["base_score"].strip("[]"))
    return [Tree([], [base]), *map(_xgboost_tree, learner["gradient_booster"]["model"]["trees"])]


def catboost_trees(model: str) -> list[Tree]:
    content = json.loads(model)
    (scale, (bias,)), features = content["scale_and_bias"], content["features_info"]["float_features"]
    trees = [Tree([], [bias])]
    for tree in content["oblivious_trees"]:
        # A level's split sets one bit of the leaf's number, so going right rules out the leaves without that bit.
        leaves, splits = [scale * value for value in tree["leaf_values"]], []
        for level, split in enumerate(tree["splits"] or []):
            feature = features[split["float_feature_index"]]
            without = sum(1 << leaf for leaf in range(len(leaves)) if not leaf >> level & 1)
            missing_right = feature["nan_value_treatment"] == "AsTrue"
            splits.append(Split(feature["flat_feature_index"], np.float32(split["border"]), missing_right, without))
        trees.append(Tree(splits, leaves))
    return trees


BOOSTERS = {"lightgbm": lightgbm_trees, "xgboost": xgboost_trees, "catboost": catboost_trees}
RANKER_FILES = {
    "perceptron": "perceptron.json",
    "lightgbm": "lightgbm.txt",
    "xgboost": "xgboost.json",
    "catboost": "catboost.json",
}


def _lightgbm_tree(text: str) -> Tree:
    fields = {key: values.split() for key, _, values in (line.partition("=") for line in text.splitlines())}

    def node(at: int) -> Node | float:
        if at < 0:
            return float(fields["leaf_value"][~at])
        threshold, kind = float(fields["threshold"][at]), int(fields["decision_type"][at])
        if threshold == -LIGHTGBM_ZERO:  # A value this small is taken for zero, and goes right.
            threshold = float(_below(np.float32(threshold)))
        # A split that never saw a missing value takes one for zero.
        missing_left = kind & LIGHTGBM_DEFAULT_LEFT if kind & LIGHTGBM_KNOWS_MISSING else threshold >= 0
        children = (int(fields[side][at]) for side in ("left_child", "right_child"))
        return Node(int(fields["split_feature"][at]), _float32_at_most(threshold), not missing_left, *children)

    return _tree(node, root=0 if len(fields["leaf_value"]) > 1 else -1)


def _xgboost_tree(tree: dict[str, list]) -> Tree:
    def node(at: int) -> Node | float:
        value, left, right = tree["split_conditions"][at], tree["left_children"][at], tree["right_children"][at]
        if left < 0:
            return float(value)
        # XGBoost goes right at the threshold itself.
        return Node(tree["split_indices"][at], _below(np.float32(value)), not tree["default_left"][at], left, right)

    return _tree(node, root=0)


def _tree(node: Callable[[int], Node | float], root: int) -> Tree:
    splits: list[Split] = []
    leaves: list[float] = []

    def walk(at: int) -> None:
        found, first = node(at), len(leaves)
        if not isinstance(found, Node):
            leaves.append(found)
            return
        walk(found.left)
        splits.append(Split(found.feature, found.threshold, found.missing_right, 2 ** len(leaves) - 2**first))
        walk(found.right)

    walk(root)
    return Tree(splits, leaves)


def _float32_at_most(threshold: float) -> np.float32:
    with np.errstate(over="ignore"):
        nearest = np.float32(threshold)
    return _below(nearest) if float(nearest) > threshold else nearest


def _below(value: np.float32) -> np.float32:
    return np.nextafter(value, np.float32(-np.inf))
