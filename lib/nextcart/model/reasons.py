"""Why an item is on a list: the first stage's votes for it, by source and by the session's events."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nextcart.candidates.shortlist import proposals_of
from nextcart.model.events import Event, as_sessions
from nextcart.model.scorer import Scorer
from nextcart.sparse import Rows, values_of

LEAST_SHARE = 0.01


@dataclass(frozen=True)
class Reason:
    item: int | str
    score: float
    sources: dict[str, float]
    """Each source's share of the votes that made it a candidate, largest first."""
    events: list[dict[str, Any]]
    """The session's items that drew those votes, largest `share` first, each as its newest event."""


def reasons_for(scorer: Scorer, events: list[Event]) -> dict[str, list[Reason]]:
    """By list. A source is asked again about each of the session's items alone, to see which it answered to."""
    session = as_sessions([events])
    ranked, (query, advice) = scorer.lists(session), scorer.shortlister.ask(session)
    items = np.unique(ranked.items)
    alone = [[event for event in events if event.item == seed] for seed in query.seeds.columns]
    asked_alone = proposals_of(scorer.shortlister.ask(as_sessions(alone))[1]) if alone else {}

    votes, drawn = {}, np.zeros((len(alone), len(items)))
    for name, rows in proposals_of(advice).items():
        votes[name] = scorer.shortlister.votes[name] * _at(rows, items, query.width)[0] / rows.values.max(initial=1e-30)
        if name != "popular" and alone:
            by_seed = query.seeds.values[:, None] * _at(asked_alone[name], items, query.width)
            drawn += votes[name] * by_seed / (by_seed.sum(axis=0) + 1e-30)
    votes["popular"] += 1e-12  # What no source proposed is there to fill the list.
    totals = sum(votes.values(), np.zeros(len(items)))

    def reason(item: int, score: float) -> Reason:
        at = items.searchsorted(item)
        sources = _largest({name: vote[at] / totals[at] for name, vote in votes.items()})
        seeds = _largest({own[-1]: share for own, share in zip(alone, drawn[:, at] / totals[at], strict=True)})
        causes = [
            {"aid": scorer.ids.listed(event.item), "ts": event.time, "type": event.action.plural, "share": share}
            for event, share in seeds.items()
        ]
        return Reason(scorer.ids.listed(item), score, sources, causes)

    filled = ranked.lengths[0]
    lists = zip(scorer.names, ranked.items[0, :, :filled], ranked.scores[0, :, :filled].tolist(), strict=True)
    return {name: list(map(reason, listed, scores)) for name, listed, scores in lists}


def _at(rows: Rows, items: np.ndarray, width: int) -> np.ndarray:
    wanted = np.tile(items, (rows.size, 1))
    return values_of(wanted, rows, width)


def _largest(shares: dict[Any, float]) -> dict[Any, float]:
    ordered = sorted(shares.items(), key=lambda entry: -entry[1])
    return {key: round(float(share), 3) for key, share in ordered if share >= LEAST_SHARE}
