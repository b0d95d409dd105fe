"""Fitting, calibrating and judging the intent models on a sample of sessions, in one process."""

import time
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from sklearn.linear_model import LogisticRegression

from nextcart.index.learned.study import Learnt
from nextcart.intent import classifiers
from nextcart.intent.classifiers import Exercise
from nextcart.intent.inputs import MOST_GROUPS, Encoding
from nextcart.intent.knowledge import Records, buys
from nextcart.intent.members import open_member
from nextcart.intent.metrics import Predictions
from nextcart.intent.predictor import Fitted
from nextcart.intent.prefixes import Material, Prefixes
from nextcart.logs.batch import Sessions
from nextcart.names import CATEGORY, LENGTH_GROUPS, Action
from nextcart.settings.intent import NETWORKS, Intent

PART_ENDS = (0.7, 0.85)
FEWEST_IN_A_PART = 10  # Buyers, and others.


class Sample(NamedTuple):
    sessions: Sessions
    """Oldest first."""
    users: np.ndarray
    """A hash for each session, or 0."""
    returning: np.ndarray
    descriptions: pd.DataFrame


class TooFewError(Exception):
    """Why there is no intent model."""


class Course:
    def __init__(self, sample: Sample, settings: Intent, seed: int, threads: int) -> None:
        self._sample, self._settings, self._seed, self._threads = sample, settings, seed, threads
        self._records = Records(sample.sessions, sample.descriptions)
        self.material = Material.of(sample.sessions, self._records, settings.ended_sessions, seed)

    def parts(self, by: str) -> list[Prefixes]:
        """To learn from, to calibrate on and to report: whole sessions by time, or whole users."""
        prefixes, users = self.material.prefixes, self._sample.users
        owners, ranks = np.unique(prefixes.owners, return_inverse=True)
        places = ranks / max(len(owners), 1)
        if by == "user":
            lots = np.where(users, users, np.arange(len(users)))[prefixes.owners]
            places = pd.util.hash_array(lots ^ self._seed) / 2**64
        parts = [prefixes.where(np.digitize(places, PART_ENDS) == part) for part in range(3)]
        if min(min(part.buyers, part.others) for part in parts) < FEWEST_IN_A_PART:
            raise TooFewError(
                f"{prefixes.buyers:,} sessions go on to order and {prefixes.others:,} do not, and each part of the "
                f"split needs {FEWEST_IN_A_PART} of both."
            )
        return parts

    def scorecard(self) -> dict[str, Any]:
        """For models that have seen nothing of the reported sessions."""
        learnt, checked, reported = self.parts(self._settings.split)
        fitted, alone, seconds = self._fit(learnt, checked)
        scores, cuts = self._scores(fitted, reported), np.repeat(np.arange(len(reported.lasts)), reported.weights)

        def predictions(model: Fitted) -> Predictions:
            return Predictions(reported.labels[cuts], model.probabilities(scores)[cuts])

        members = {name: predictions(model).summary() | {"seconds": seconds[name]} for name, model in alone.items()}
        card = predictions(fitted).scorecard(self._groupings(reported.where(cuts)))
        return card | {"split": self._settings.split, "members": members}

    def table(self, width: int) -> Learnt:
        """The models to publish, calibrated on the newest sessions, with what is known of each item at the end."""
        prefixes, sessions, newest = self.material.prefixes, self._sample.sessions, self.parts("time")[-1]
        fitted = self._fit(prefixes.where(prefixes.owners < newest.owners[0]), newest)[0]
        known = self._records.known(np.arange(width + 1), np.full(width + 1, sessions.times.max() + 1))
        basket = np.count_nonzero(sessions.actions == Action.ORDER) / np.count_nonzero(buys(sessions))
        goes_on = 1 if self._settings.ended_sessions else 1 - sessions.size / len(sessions.items)
        return Learnt(width + 1, known._asdict(), fitted.facts() | {"orders_per_intent": basket * goes_on})

    def _fit(self, learnt: Prefixes, checked: Prefixes) -> tuple[Fitted, dict[str, Fitted], dict[str, float]]:
        """The blend, each member alone, and their seconds."""
        steps, known, _ = self.material
        encoding = Encoding.fitted(steps[learnt.lasts], known.take(learnt.lasts))
        exercise = Exercise(encoding.inputs(steps, known), learnt, checked, self._settings, self._seed, self._threads)
        members, seconds = dict[str, str](), dict[str, float]()
        for name in self._settings.models:
            started = time.perf_counter()
            members[name], seconds[name] = _trained(name, exercise), round(time.perf_counter() - started, 2)
        raw = Fitted(encoding, members, {}, 0, np.average(checked.labels, weights=checked.weights))
        scores = self._scores(raw, checked)
        alone: dict[str, Fitted] = {name: _calibrated(raw, {name: 1}, scores, checked) for name in members}
        blend = _calibrated(raw, {name: model.weights[name] for name, model in alone.items()}, scores, checked)
        return self._caught_up(blend, exercise) if "logistic" in members else blend, alone, seconds

    def _caught_up(self, blend: Fitted, exercise: Exercise) -> Fitted:
        """The linear model needs no stopping, so it can learn from the newest sessions too once its weight is known."""
        rows = exercise.checked
        logistic = classifiers.fit_logistic(exercise._replace(learnt=exercise.learnt.merged(rows)))
        blend = blend._replace(members=blend.members | {"logistic": logistic})
        scores = self._scores(blend, rows)

        def excess(bias: float) -> float:
            return np.average(blend._replace(bias=bias).probabilities(scores), weights=rows.weights) - blend.buy_rate

        return blend._replace(bias=brentq(excess, blend.bias - 100, blend.bias + 100))

    def _scores(self, fitted: Fitted, prefixes: Prefixes) -> dict[str, np.ndarray]:
        rows = fitted.encoding.inputs(self.material.steps, self.material.known), prefixes.firsts, prefixes.lasts
        return {name: open_member(name, stored)(*rows) for name, stored in fitted.members.items()}

    def _groupings(self, prefixes: Prefixes) -> dict[str, np.ndarray]:
        lengths = np.digitize(prefixes.lasts - prefixes.firsts + 1, list(LENGTH_GROUPS)) - 1
        categories = np.array([*self._records.names[CATEGORY][: MOST_GROUPS + 1], "other"])
        users = np.where(self._sample.returning, "returning", np.where(self._sample.users, "new", "unknown"))
        return {
            "length": np.array(list(LENGTH_GROUPS.values()))[lengths],
            "category": categories.take(self.material.known.categories[prefixes.lasts], mode="clip"),
            "user": users[prefixes.owners],
        }


def _trained(name: str, exercise: Exercise) -> str:
    if name not in NETWORKS:
        return str(getattr(classifiers, f"fit_{name}")(exercise))
    from nextcart.intent.lstm import fit_lstm

    plain = {"replay": False, "noise": False} if name == "lstm" else {}
    return fit_lstm(exercise, exercise.settings.lstm.model_copy(update=plain))


def _calibrated(fitted: Fitted, weights: dict[str, float], scores: dict[str, np.ndarray], rows: Prefixes) -> Fitted:
    """Platt's scaling of a weighted sum of scores."""
    sums = np.column_stack([weight * scores[name] for name, weight in weights.items()]).sum(axis=1, dtype=np.float64)
    scaling = LogisticRegression().fit(sums[:, None], rows.labels, rows.weights)
    scaled = {name: float(weight * scaling.coef_[0, 0]) for name, weight in weights.items()}
    return fitted._replace(weights=scaled, bias=float(scaling.intercept_[0]))
