"""The session itself: it proposes its own items again, and describes what it has done."""

import numpy as np

from nextcart.candidates.source import Advice, Chosen, Features, Index, Query
from nextcart.names import DAY, SECOND, Action
from nextcart.settings.schema import Candidates
from nextcart.sparse import locate, values_at

THURSDAY = 3  # 1 January 1970, counting from Monday.
INDEX_AGE = "session_days_after_index"
"""What was popular lately says less as the index ages."""


class OwnEvents:
    def __init__(self, name: str, index: Index, settings: Candidates) -> None:
        self._end = index[name].facts["end"]

    def advise(self, query: Query) -> Advice:
        def describe(chosen: Chosen) -> Features:
            whole = {name: values[:, None] for name, values in session_features(query, self._end).items()}
            return whole | _revisit_features(query, chosen)

        # The root keeps an old item above the other sources' proposals.
        return Advice({"revisit": query.visits.rows.valued(np.sqrt(query.visits.rows.values))}, describe)


def session_features(query: Query, index_end: int) -> dict[str, np.ndarray]:
    """One value for each session."""
    sessions = query.sessions
    lengths = sessions.lengths
    counts = np.bincount(sessions.owners * len(Action) + sessions.actions, minlength=sessions.size * len(Action))
    counts = counts.reshape(-1, len(Action))
    # An empty session reads the value past the end.
    times, actions = np.append(sessions.times, 0), np.append(sessions.actions, 0)
    first, last = np.where(lengths, sessions.offsets[:-1], -1), np.where(lengths, sessions.offsets[1:] - 1, -1)
    return {
        "session_events": lengths,
        **{f"session_{action.plural}": counts[:, action] for action in Action},
        "session_distinct_items": query.visits.rows.lengths,
        "session_distinct_actions": np.count_nonzero(counts, axis=1),
        "session_repeat_share": (lengths - query.visits.rows.lengths) / np.maximum(lengths, 1),
        "session_returns": query.visits.rows.valued(query.visits.details["returns"]).sums(),
        "session_mean_action": counts @ np.arange(len(Action)) / np.maximum(lengths, 1),
        "session_last_action": actions[last],
        "session_seconds": (times[last] - times[first]) / SECOND,
        "session_weekday": (times[last] // DAY + THURSDAY) % 7,
        INDEX_AGE: np.maximum(times[last] - index_end, 0) / DAY,
    }


def _revisit_features(query: Query, chosen: Chosen) -> Features:
    places = locate(query.visits.rows, chosen.rows, query.width).reshape(chosen.items.shape)
    details = query.visits.details
    features = {f"revisit_{action.plural}": values_at(places, details["counts"][:, action]) for action in Action}
    others = (name for name in details.dtype.names or () if name != "counts")
    return features | {f"revisit_{name}": values_at(places, details[name], absent=-1) for name in others}
