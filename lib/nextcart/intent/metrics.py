"""How good probabilities of buying are."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn import metrics

THRESHOLDS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
TOP_PERCENTS = (1, 5, 10)
CALIBRATION_BINS = 10
CURVE_POINTS = 101


class Predictions(NamedTuple):
    """A row for each cut."""

    labels: np.ndarray
    probabilities: np.ndarray

    def summary(self) -> dict[str, Any]:
        """The areas are left out unless some buy and some do not."""
        labels, probabilities = self
        order = np.argsort(probabilities, kind="stable")
        bins = np.array_split(order, min(CALIBRATION_BINS, len(order)))
        calibration = [{"predicted": probabilities[at].mean(), "observed": labels[at].mean()} for at in bins]
        found = {
            "prefixes": len(labels),
            "buy_rate": labels.mean(),
            "mean_probability": probabilities.mean(),
            "brier": np.mean((probabilities - labels) ** 2),
            "calibration_error": np.mean([abs(each["predicted"] - each["observed"]) for each in calibration]),
            "calibration": calibration,
        }
        if 0 < labels.mean() < 1:
            found |= {"roc_auc": metrics.roc_auc_score(*self), "pr_auc": metrics.average_precision_score(*self)}
        return found

    def scorecard(self, groupings: Mapping[str, np.ndarray]) -> dict[str, Any]:
        """Each grouping names every row's group."""
        precision, recall, thresholds = metrics.precision_recall_curve(*self)
        best = thresholds[np.argmax((precision * recall / (precision + recall + 1e-12))[:-1])]
        likeliest = self.labels[np.argsort(-self.probabilities, kind="stable")]
        tops = {percent: likeliest[: -(-len(likeliest) * percent // 100)] for percent in TOP_PERCENTS}
        grid, (false_positives, true_positives, _) = np.linspace(0, 1, CURVE_POINTS), metrics.roc_curve(*self)
        return self.summary() | {
            "lift": {f"top_{percent}": top.mean() / self.labels.mean() for percent, top in tops.items()},
            "thresholds": [self._at(threshold) for threshold in THRESHOLDS],
            "best_threshold": self._at(best),
            **{f"by_{name}": self._by(groups) for name, groups in groupings.items()},
            "roc_curve": np.interp(grid, false_positives, true_positives).round(4).tolist(),
            "precision_curve": np.interp(grid, recall[::-1], precision[::-1]).round(4).tolist(),
        }

    def _by(self, groups: np.ndarray) -> list[dict[str, Any]]:
        members = {str(name): groups == name for name in np.unique(groups)}
        return [
            {"group": name} | Predictions(self.labels[rows], self.probabilities[rows]).summary()
            for name, rows in members.items()
        ]

    def _at(self, threshold: float) -> dict[str, Any]:
        called = self.probabilities >= threshold
        precision, recall, f1, _ = metrics.precision_recall_fscore_support(self.labels, called, zero_division=0)
        classes = {"others": 0, "buyers": 1}
        return {
            "threshold": float(threshold),
            "accuracy": np.mean(called == self.labels),
            **{name: {"precision": precision[at], "recall": recall[at], "f1": f1[at]} for name, at in classes.items()},
            "confusion": metrics.confusion_matrix(self.labels, called).tolist(),
        }
