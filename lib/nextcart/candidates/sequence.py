"""GRU4Rec, run by ONNX Runtime: it reads the session in order, and scores items by the direction that it predicts."""

import numpy as np

from nextcart.candidates.embeddings import cosines
from nextcart.candidates.source import Advice, Chosen, Features, Index, Query
from nextcart.logs.batch import Sessions
from nextcart.onnx import open_network
from nextcart.settings.schema import Candidates
from nextcart.sparse import spread

SHARPNESS = 14.0


class NextItemNetwork:
    def __init__(self, name: str, index: Index, settings: Candidates) -> None:
        self._name, table = name, index[name]
        self._links, self._vectors = table.links(), table.matrix("vectors", table.facts["dimensions"])
        self._last_events = table.facts["last_events"]
        lately = index["items"]["item_clicks_per_day_30d"] + np.float32(0.01)
        self.priors = np.float32(table.facts["popularity"]) * np.log(lately / lately.max())
        """What is added to each item's cosine."""
        self._network = open_network(table.facts["onnx"])

    def advise(self, query: Query) -> Advice:
        directions = self.directions(query.sessions)
        pool = spread(query.seeds, self._links, query.width)
        proposals = pool.valued(
            np.exp(SHARPNESS * (cosines(directions, pool, self._vectors) + self.priors[pool.columns] - 1))
        )

        def describe(chosen: Chosen) -> Features:
            scores = (
                cosines(directions, chosen.rows, self._vectors).reshape(chosen.items.shape) + self.priors[chosen.items]
            )
            ranks = np.argsort(np.argsort(-scores, axis=1, kind="stable"), axis=1)
            lead = scores - scores.mean(axis=1, keepdims=True)
            return {f"{self._name}_session": scores, f"{self._name}_session_lead": lead, f"{self._name}_rank": ranks}

        return Advice({self._name: proposals}, describe)

    def directions(self, sessions: Sessions) -> np.ndarray:
        """One session at a time: in a batch, a session's last digits would depend on the others."""
        directions = np.zeros((sessions.size, self._vectors.shape[1]), np.float32)
        for row in np.flatnonzero(sessions.lengths):
            stop = sessions.offsets[row + 1]
            events = slice(max(sessions.offsets[row], stop - self._last_events), stop)
            inputs = {
                "vectors": self._vectors[sessions.items[events], None],
                "actions": sessions.actions[events, None].astype(np.int64),
            }
            directions[row] = self._network.run(None, inputs)[0][-1, 0]
        return directions
