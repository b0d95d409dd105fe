"""Recall over parts of the reported cuts and their labels."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from nextcart.evaluation.holdout import Scored
from nextcart.evaluation.metrics import recalls
from nextcart.names import LENGTH_GROUPS, Action
from nextcart.sparse import locate

Lists = Mapping[str, Mapping[Action, np.ndarray]]
"""By way of listing."""


def recall_by_length(report: Mapping[Action, Scored], lists: Lists) -> list[dict[str, Any]]:
    def group(scored: Scored) -> np.ndarray:
        return np.repeat(np.digitize(scored.prefixes.lengths, list(LENGTH_GROUPS)) - 1, scored.labels.lengths)

    return _sliced(report, lists, list(LENGTH_GROUPS.values()), group)


def recall_by_novelty(report: Mapping[Action, Scored], lists: Lists, width: int) -> list[dict[str, Any]]:
    return _sliced(
        report, lists, ["revisited", "new"], lambda scored: locate(scored.prefixes, scored.labels, width) < 0
    )


def _sliced(
    report: Mapping[Action, Scored], lists: Lists, names: list[str], group: Callable[[Scored], np.ndarray]
) -> list[dict[str, Any]]:
    """`group` gives each label's place in `names`."""
    groups, found = {action: group(scored) for action, scored in report.items()}, []
    for number, name in enumerate(names):
        parts = {a: scored._replace(labels=scored.labels.where(groups[a] == number)) for a, scored in report.items()}
        if parts := {action: part for action, part in parts.items() if len(part.labels.columns)}:
            totals = {way: recalls({a: part.outcome(lists[way][a]) for a, part in parts.items()}) for way in lists}
            labels = sum(len(part.labels.columns) for part in parts.values())
            found.append({"group": name, "labels": labels} | {way: each["total"] for way, each in totals.items()})
    return found
