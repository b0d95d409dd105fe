"""The session itself: it proposes its own items again, and describes what it has done."""

import numpy as np

from nextcart.candidates.source import Advice, Chosen, Features, Index, Query
from nextcart.candidates.visits import VISIT, Visits
from nextcart.kernels import kernel
from nextcart.logs.batch import Sessions
from nextcart.names import DAY, SECOND, Action
from nextcart.settings.schema import Candidates
from nextcart.sparse import locate

THURSDAY = 3  # 1 January 1970, counting from Monday.
INDEX_AGE = "session_days_after_index"
"""What was popular lately says less as the index ages."""


_WHOLE = ["events", "clicks", "carts", "orders", "distinct_items", "distinct_actions", "repeat_share", "returns"]
_WHOLE += ["mean_action", "last_action", "seconds", "weekday", "days_after_index"]
SUMMARY = np.dtype([(name, np.float32) for name in _WHOLE])
WHOLE = [f"session_{name}" for name in _WHOLE]
REVISITS = [f"revisit_{name}" for name in (*(action.plural for action in Action), *list(VISIT.names or ())[1:])]
NO_VISIT = np.array([[0] * len(Action) + [-1] * (len(REVISITS) - len(Action))], np.float32)


class OwnEvents:
    def __init__(self, name: str, index: Index, settings: Candidates) -> None:
        self._end = index[name].facts["end"]

    def advise(self, query: Query) -> Advice:
        visits, details = query.visits

        def describe(chosen: Chosen) -> Features:
            whole = np.zeros((visits.size, len(WHOLE)), np.float32)
            _summarise(query.sessions, query.visits, self._end, whole.view(SUMMARY)[:, 0])
            known = np.concatenate([details.view(np.float32).reshape(-1, len(REVISITS)), NO_VISIT])
            revisits = known.take(locate(visits, chosen.rows, query.width), 0).T
            columns = *whole.T[..., None], *revisits.reshape(len(REVISITS), *chosen.items.shape)
            return dict(zip(WHOLE + REVISITS, columns, strict=True))

        # The root keeps an old item above the other sources' proposals.
        return Advice({"revisit": visits.valued(np.sqrt(visits.values))}, describe)


@kernel
def _summarise(sessions: Sessions, visits: Visits, index_end: int, summaries: np.ndarray) -> None:
    for session in range(len(summaries)):
        start, stop, summary = sessions.offsets[session], sessions.offsets[session + 1], summaries[session]
        first, last = (sessions.times[start], sessions.times[stop - 1]) if stop > start else (0, 0)
        own = visits.details[visits.rows.offsets[session] : visits.rows.offsets[session + 1]]
        for visit in own:
            summary["returns"] += visit["returns"]
        clicks = carts = orders = 0
        for action in sessions.actions[start:stop]:
            clicks, carts, orders = clicks + (action == 0), carts + (action == 1), orders + (action == 2)
            summary["last_action"] = action
        summary["events"], summary["distinct_items"] = stop - start, len(own)
        summary["clicks"], summary["carts"], summary["orders"] = clicks, carts, orders
        summary["distinct_actions"] = min(clicks, 1) + min(carts, 1) + min(orders, 1)
        summary["repeat_share"] = (stop - start - len(own)) / max(stop - start, 1)
        summary["mean_action"] = (carts + 2 * orders) / max(stop - start, 1)
        summary["seconds"], summary["weekday"] = (last - first) / SECOND, (last // DAY + THURSDAY) % 7
        summary["days_after_index"] = max(last - index_end, 0) / DAY
