"""Candidates and their features: the one step that training, batch scoring and live requests share."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nextcart.candidates.catalogue import CatalogueMatch
from nextcart.candidates.clusters import SessionClusters
from nextcart.candidates.covisitation import Covisitation
from nextcart.candidates.embeddings import Embedding
from nextcart.candidates.graph import GraphPlace
from nextcart.candidates.popular import Popularity
from nextcart.candidates.sequence import NextItemNetwork
from nextcart.candidates.session import OwnEvents
from nextcart.candidates.similar_sessions import SessionVotes
from nextcart.candidates.source import Chosen, Features, Index, Query, Source, of_best
from nextcart.candidates.walks import Walks
from nextcart.logs.batch import Sessions
from nextcart.names import CATEGORY
from nextcart.settings.schema import Candidates, Votes
from nextcart.sparse import fuse, locate, top, values_at

SOURCES: list[tuple[str, type[Source]]] = [
    ("items", OwnEvents),
    ("items", Popularity),
    ("neighbours", Covisitation),
    ("neighbours", Walks),
    ("graph", GraphPlace),
    ("catalogue", CatalogueMatch),
    ("word2vec", Embedding),
    ("factorisation", Embedding),
    ("prone", Embedding),
    ("similar_sessions", SessionVotes),
    ("clusters", SessionClusters),
    ("graphsage", Embedding),
    ("gru4rec", NextItemNetwork),
]
"""A source takes part when the index has its table."""

PROPOSALS = list(Votes.model_fields)
FIRST_STAGE = "first_stage"
SESSIONS_AT_ONCE = 256  # Few enough for their features to stay in the processor's cache.


class Shortlist(NamedTuple):
    items: np.ndarray
    """A row for each session, best first by the first stage."""
    features: Features

    def matrix(self, names: list[str]) -> np.ndarray:
        """A row for each of these features, and a column for each candidate of each session."""
        matrix = np.empty((len(names), *self.items.shape), np.float32)
        for row, name in enumerate(names):
            matrix[row] = self.features[name]
        return matrix.reshape(len(names), self.items.size)


class Shortlister:
    def __init__(self, index: Index, settings: Candidates) -> None:
        self._settings = settings
        self._sources = [source(table, index, settings) for table, source in SOURCES if table in index]
        seen = index["items"]["events"] > 0
        known = seen | (index["catalogue"][CATEGORY] > 0) if "catalogue" in index else seen
        self._known = np.append(known, False)  # An unknown id has the number -1.
        self._count = min(settings.count, int(seen.sum()))

    def shortlist(self, sessions: Sessions) -> Shortlist:
        kept = self._known[sessions.items] & (sessions.steps_back < self._settings.last_events)
        query = Query.of(sessions.where(kept), self._settings.seeds, len(self._known) - 1)
        advice = [source.advise(query) for source in self._sources]
        proposals = {name: rows for source in advice for name, rows in source.proposals.items()}

        votes = [getattr(self._settings.votes, name) for name in proposals]
        best = top(fuse(list(proposals.values()), votes, query.width), self._count)
        shape = (sessions.size, self._count)
        chosen = Chosen(best, best.columns.reshape(shape))

        features = {FIRST_STAGE: best.values.reshape(shape), "first_stage_rank": np.arange(self._count)[None]}
        for name, rows in proposals.items():
            scores = values_at(locate(rows, best, query.width), rows.values).reshape(shape)
            features |= {name: scores, f"{name}_of_best": of_best(scores)}
        for source in advice:
            features |= source.describe(chosen)
        return Shortlist(chosen.items, features)

    def origins(self, shortlist: Shortlist) -> np.ndarray:
        """For each candidate, the place in PROPOSALS of the one that gave it the largest vote."""
        none = np.zeros(shortlist.items.shape, np.float32)
        votes = [vote * shortlist.features.get(f"{name}_of_best", none) for name, vote in self._settings.votes]
        return np.argmax(votes, axis=0).astype(np.int8)


def in_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for first in range(0, len(batch), SESSIONS_AT_ONCE):
            yield batch.slice(first, SESSIONS_AT_ONCE)
