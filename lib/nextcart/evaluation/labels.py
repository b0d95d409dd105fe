"""A file of lists against a file of labels. It needs no Spark, and holds only the labels in memory."""

import json

import numpy as np

from nextcart.errors import InputError
from nextcart.evaluation.metrics import Outcome, summary
from nextcart.lists import read_lists
from nextcart.names import LIST_LENGTH, Action
from nextcart.storage import Location

Labels = dict[str, dict[str, set[str]]]
"""By action and session, the right items. Ids are compared as text."""


def evaluate(lists: Location, labels: Location) -> dict[str, float]:
    """A labelled session with no list counts as zero."""
    truth = _read_labels(labels)
    rows = {name: {session: row for row, session in enumerate(sessions)} for name, sessions in truth.items()}
    hits = {name: np.zeros((len(sessions), LIST_LENGTH), bool) for name, sessions in truth.items()}
    matched = False
    for session, name, items in read_lists(lists):
        if right := truth[name].get(session):
            matched, listed, row = True, items[:LIST_LENGTH], hits[name][rows[name][session]]
            row[:] = False
            row[[listed.index(item) for item in right.intersection(listed)]] = True
    if not matched:
        raise InputError(f"No session in {labels} has a list in {lists}. Are they of the same sessions?")
    sizes = {name: np.array([len(right) for right in sessions.values()]) for name, sessions in truth.items()}
    return summary({action: Outcome(hits[action.plural], sizes[action.plural]) for action in Action})


def _read_labels(file: Location) -> Labels:
    labels: Labels = {action.plural: {} for action in Action}
    for number, line in enumerate(file.lines(), 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
            for name, right in row["labels"].items():
                items = {str(item) for item in (right if isinstance(right, list) else [right]) if item is not None}
                if items:
                    labels[name][str(row["session"])] = items
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"Line {number} of {file} is not a session's labels, such as\n"
                '{"session": 1, "labels": {"clicks": 7, "carts": [7, 8], "orders": [7]}}'
            ) from error
    return labels
