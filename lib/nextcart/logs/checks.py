"""What looks wrong in a log. Each check gives a count and examples."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from nextcart.logs.activity import Activity, spelled
from nextcart.logs.events import Log, examples_of
from nextcart.logs.sessions import BOT, REASON, STRAY, TWIN, events_of
from nextcart.names import ACTION, DAY, SESSION, TIME, TIMES, Action

EXAMPLES = 3
ENOUGH_SESSIONS = 1000
COLLAPSE = 0.25  # Of a day's usual count.
LEAST_USUAL = 20  # With fewer, a quiet day may be chance.
KINDS = {TWIN: "duplicates", STRAY: "stray_times", BOT: "bots"}
NO_ACTIONS = "No action column, so every event is a click. If there is one: --set input.columns.action=NAME"


class Finding(NamedTuple):
    kind: str
    number: int
    message: str
    """It names no session or user, so a model and its report may keep it."""
    examples: list[str]


class Survey(NamedTuple):
    log: Log
    table: DataFrame
    """The session table, with what it sets aside."""
    lengths: dict[str | None, dict[int, int]]
    """By the reason for setting them aside, or None, how many sessions have each number of events."""
    newest: int
    """The time of the last event that is used."""
    activity: Activity
    """Of the events that are used."""

    @classmethod
    def of(cls, log: Log, table: DataFrame) -> "Survey":
        lengths: dict[str | None, dict[int, int]] = {None: {}}
        groups = table.groupBy(REASON, F.size(TIMES)).agg(F.count("*"), F.max(F.element_at(TIMES, -1))).collect()
        for reason, length, sessions, _ in sorted(groups, key=lambda group: group[1]):
            lengths.setdefault(reason, {})[length] = sessions
        sifted = events_of(table.where(F.col(REASON).isin(TWIN, BOT))).groupBy(F.floor(F.col(TIME) / DAY), ACTION)
        activity = log.activity.without(sifted.count().collect() if len(lengths) > 1 else [])
        return cls(log, table, lengths, max((time for reason, *_, time in groups if not reason), default=0), activity)

    def sessions(self, reason: str | None = None) -> int:
        return sum(self.lengths.get(reason, {}).values())

    def events(self, reason: str | None = None) -> int:
        return sum(length * sessions for length, sessions in self.lengths.get(reason, {}).items())

    @property
    def set_aside(self) -> dict[str, int]:
        return self.log.set_aside | {reason: self.events(reason) for reason in KINDS if reason in self.lengths}

    def findings(self) -> list[Finding]:
        activity = self.activity
        checks = unused_rows(self.log), _sifted(self), missing_days(activity), collapses(activity), _scarcity(self)
        return [finding for check in checks for finding in check]


def unused_rows(log: Log) -> Iterator[Finding]:
    if ACTION not in log.columns:
        yield Finding("no_actions", log.size, NO_ACTIONS, [])
    if unknown := sum(log.unknown.values()):
        words = [f"{word[:40]} ({rows:,})" for word, rows in log.unknown.items()]
        message = f"Not used: {_some(unknown, 'row')} with an unknown action: {', '.join(words[:10])}."
        yield Finding("unknown_actions", unknown, f"{message} To use one: --set input.actions.cart=WORD", words)
    for fault, rows in log.faults.items():
        examples = examples_of(log.rejected, fault, EXAMPLES)
        yield Finding("unreadable", rows, f"Not used: {_some(rows, 'row')} with {fault}.", examples)


def _sifted(survey: Survey) -> Iterator[Finding]:
    for reason, kind in KINDS.items():
        if events := survey.events(reason):
            rows = survey.table.where(F.col(REASON) == reason).select(SESSION, F.col(TIMES)[0]).head(EXAMPLES)
            examples = [f"session {session} at {spelled(time)}" for session, time in rows]
            yield Finding(kind, events, f"Not used: {_some(events, 'row')} with {reason}.", examples)


def missing_days(activity: Activity) -> Iterator[Finding]:
    if len(days := np.flatnonzero(activity.counts.sum(axis=1) == 0)):
        runs = _runs(activity, days)
        yield Finding("missing_days", len(days), f"No events on {_some(len(days), 'day')}: {_listed(runs)}.", runs)


def collapses(activity: Activity) -> Iterator[Finding]:
    """Days on which an action has a small part of its usual count: for so many clicks, or for a click, for a day."""
    present = activity.counts.any(axis=1)
    for action in Action:
        own, scale = activity.counts[:, action], activity.counts[:, Action.CLICK] if action else activity.covered
        known = present & (scale > 0)
        usual = scale * np.median(own[known] / scale[known]) if known.any() else scale
        whole = present & (activity.covered == 1) if action == Action.CLICK else present
        if len(days := np.flatnonzero(whole & (usual >= LEAST_USUAL) & (own < COLLAPSE * usual))):
            days = np.union1d(days, [day - 1 for day in days.tolist() if _halved(own, scale, day - 1)]).astype(int)
            runs = _runs(activity, days)
            message = f"The {action.plural} collapse on {_some(len(days), 'day')}: {_listed(runs)}. Is tracking broken?"
            yield Finding("collapse", len(days), message, runs)


def _halved(own: np.ndarray, scale: np.ndarray, day: int) -> bool:
    """Against the week before. Tracking breaks in the middle of a day."""
    week = slice(max(0, day - 7), day)
    return bool(day > 0 and 2 * own[day] * scale[week].sum() < own[week].sum() * scale[day])


def _scarcity(survey: Survey) -> Iterator[Finding]:
    if (sessions := survey.sessions() - survey.lengths[None].get(1, 0)) < ENOUGH_SESSIONS:
        message = f"Too little data: {_some(sessions, 'session')} of two events or more. Training needs about"
        yield Finding(
            "too_little_data", sessions, f"{message} {ENOUGH_SESSIONS:,} to do much better than popularity.", []
        )


def _runs(activity: Activity, days: np.ndarray) -> list[str]:
    runs = np.split(days, np.flatnonzero(np.diff(days) > 1) + 1)
    return [" to ".join(dict.fromkeys(activity.date(int(run[end])) for end in (0, -1))) for run in runs]


def _listed(runs: list[str]) -> str:
    """The newest matter most."""
    return "..., " * (len(runs) > EXAMPLES) + ", ".join(runs[-EXAMPLES:])


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
