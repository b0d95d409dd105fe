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
from nextcart.candidates.popular import Popularity, by_popularity
from nextcart.candidates.sequence import NextItemNetwork
from nextcart.candidates.session import OwnEvents
from nextcart.candidates.similar_sessions import SessionVotes
from nextcart.candidates.source import Advice, Chosen, Features, Index, Query, Source, of_best
from nextcart.candidates.walks import Walks
from nextcart.logs.batch import Sessions
from nextcart.names import CATEGORY, LIST_LENGTH
from nextcart.settings.schema import Candidates, Votes
from nextcart.sparse import Rows, fuse, locate, offsets_of, ranges, top, values_of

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
RESERVE_VOTE = 1e-9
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


class Limits(NamedTuple):
    """What the shop's rules ask of the candidates."""

    length: int = LIST_LENGTH
    listable: np.ndarray | None = None
    leaves_out: bool = False
    """Whether sessions come with items of their own that are not to be listed."""


class Shortlister:
    def __init__(self, index: Index, settings: Candidates, limits: Limits | None = None) -> None:
        self._settings, self._limits, self.votes = settings, limits or Limits(), dict(settings.votes)
        self._sources = [source(table, index, settings) for table, source in SOURCES if table in index]
        self._end, seen = index["items"].facts["end"], index["items"]["events"] > 0
        known = seen | (index["catalogue"][CATEGORY] > 0) if "catalogue" in index else seen
        self._known = np.append(known, False)  # An unknown id has the number -1.
        self._count, self._reserve = min(settings.count, int(seen.sum())), None
        length, listable, leaves_out = self._limits
        if listable is not None or leaves_out or length > settings.count:
            self._reserve = by_popularity(index["items"], seen if listable is None else listable)
            self._count = min(max(settings.count, length), len(self._reserve))

    def ask(self, sessions: Sessions) -> tuple[Query, list[Advice]]:
        kept = self._known[sessions.items] & (sessions.steps_back < self._settings.last_events)
        query = Query.of(sessions.where(kept), self._settings.seeds, len(self._known) - 1)
        return query, [source.advise(query) for source in self._sources]

    def shortlist(self, sessions: Sessions, left_out: Rows | None = None) -> Shortlist:
        """Items that are `left_out` come last, and only where there are not enough others."""
        query, advice = self.ask(sessions)
        proposals = proposals_of(advice)
        best = top(self._fused(proposals | self._reserves(sessions.size, left_out), left_out), self._count)
        shape = (sessions.size, self._count)
        chosen = Chosen(best, best.columns.reshape(shape))

        features = {FIRST_STAGE: best.values.reshape(shape), "first_stage_rank": np.arange(self._count)[None]}
        for name, rows in proposals.items():
            scores = values_of(chosen.items, rows, query.width)
            features |= {name: scores, f"{name}_of_best": of_best(scores)}
        for source in advice:
            features |= source.describe(chosen)
        return Shortlist(chosen.items, features)

    def nearest(self, items: np.ndarray) -> Rows:
        """For each item, the first stage's best after one click on it, apart from itself and what is just popular."""
        clicks = Sessions(
            np.arange(len(items) + 1),
            items.astype(np.int32),
            np.full(len(items), self._end),
            np.zeros(len(items), np.int8),
        )
        proposals = {name: rows for name, rows in proposals_of(self.ask(clicks)[1]).items() if name != "popular"}
        fused = self._fused(proposals, left_out=Rows.of(items[:, None], items[:, None]))
        return top(fused.where(fused.values > 0), self._limits.length)

    def origins(self, shortlist: Shortlist) -> np.ndarray:
        """For each candidate, the place in PROPOSALS of the one that gave it the largest vote."""
        none = np.zeros(shortlist.items.shape, np.float32)
        votes = [vote * shortlist.features.get(f"{name}_of_best", none) for name, vote in self._settings.votes]
        return np.argmax(votes, axis=0).astype(np.int8)

    def _fused(self, proposals: dict[str, Rows], left_out: Rows | None) -> Rows:
        width = len(self._known) - 1
        fused = fuse(list(proposals.values()), [self.votes.get(name, RESERVE_VOTE) for name in proposals], width)
        if self._limits.listable is not None:
            fused = fused.where(self._limits.listable[fused.columns])
        return fused if left_out is None else fused.valued(fused.values * (locate(left_out, fused, width) < 0))

    def _reserves(self, size: int, left_out: Rows | None) -> dict[str, Rows]:
        """Enough popular items to fill each shortlist, whatever the rules take away."""
        if self._reserve is None:
            return {}
        lengths = np.minimum(
            np.full(size, self._count) + (0 if left_out is None else left_out.lengths), len(self._reserve)
        )
        places = ranges(np.zeros(size, np.int64), lengths)
        return {"reserve": Rows(offsets_of(lengths), self._reserve[places], (1 / (1 + places)).astype(np.float32))}


def proposals_of(advice: list[Advice]) -> dict[str, Rows]:
    return {name: rows for source in advice for name, rows in source.proposals.items()}


def in_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for first in range(0, len(batch), SESSIONS_AT_ONCE):
            yield batch.slice(first, SESSIONS_AT_ONCE)
