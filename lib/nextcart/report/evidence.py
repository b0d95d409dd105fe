"""What the report shows beyond the run's metrics. It needs the index, so it is gathered on executors."""

from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse
from threadpoolctl import threadpool_limits

from nextcart.index.ids import ItemIds
from nextcart.index.tables import StoredTable, open_index
from nextcart.logs.batch import Sessions
from nextcart.model.events import Event
from nextcart.model.folder import StoredModel
from nextcart.model.reasons import reasons_for
from nextcart.model.scorer import Scorer
from nextcart.names import ACTIONS, ITEMS, TIMES, Action
from nextcart.sparse import unit

EXAMPLES = 4
EXAMPLE_LENGTHS = range(2, 7)
PLACES_SHOWN = 5
SHUFFLED_CUTS = 40
FEATURES_SHOWN = 20
MAPPED_ITEMS = 400
VECTORS = ("prone", "factorisation", "word2vec", "graphsage", "gru4rec")


def examples(model: StoredModel, cuts: pa.RecordBatch) -> list[dict[str, Any]]:
    """Short held-out cuts, evenly spaced whatever their outcome. They keep no id and no time."""
    scorer, lengths, found = Scorer(model), Sessions.from_arrow(cuts).lengths, []
    short = np.flatnonzero(np.isin(lengths, EXAMPLE_LENGTHS))
    for cut in cuts.take(short[:: len(short) // EXAMPLES + 1]).to_pylist():
        events = [
            Event(t, Action(a), item, "") for t, a, item in zip(cut[TIMES], cut[ACTIONS], cut[ITEMS], strict=True)
        ]
        reasons, lists = reasons_for(scorer, events), []
        for action in (action for action in Action if cut[action.plural]):
            came, listed = scorer.ids.listed(np.array(cut[action.plural])), reasons[action.plural]
            shown = [(at + 1, why) for at, why in enumerate(listed) if at < PLACES_SHOWN or why.item in came]
            lists.append({"name": action.plural, "came": came, "shown": shown})
        found.append({"events": [(e.action.word, scorer.ids.listed(e.item)) for e in events], "lists": lists})
    return found


def importance(model: StoredModel, cuts: pa.RecordBatch) -> dict[str, float]:
    """How far the blend's scores move, in standard deviations, when a feature's values are shuffled."""
    if not len(cuts):
        return {}
    scorer, random = Scorer(model), np.random.default_rng(0)
    shortlist = scorer.shortlister.shortlist(
        Sessions.from_arrow(cuts.take(random.integers(len(cuts), size=SHUFFLED_CUTS)))
    )
    usual, moves = scorer.scores(shortlist), {}
    for name in model.recipe.features:
        shuffled = random.permuted(shortlist.features[name])
        scores = scorer.scores(shortlist._replace(features=shortlist.features | {name: shuffled}))
        moves[name] = float(np.abs(scores - usual).mean())
    return {name: moves[name] for name in sorted(moves, key=moves.__getitem__)[-FEATURES_SHOWN:] if moves[name]}


def item_map(tables: dict[str, StoredTable], seed: int) -> dict[str, list[Any]]:
    """A t-SNE of the most popular items: of their learnt vectors or, with none, of their neighbours' strengths."""
    from sklearn.manifold import TSNE

    index = open_index(tables)
    events = index["items"]["events"]
    items = np.argsort(-events, kind="stable")[: min(MAPPED_ITEMS, np.count_nonzero(events))]
    if len(items) < 5:
        return {}
    if learnt := next((index[name] for name in VECTORS if name in index), None):
        vectors = learnt.matrix("vectors", learnt.facts["dimensions"])[items]
    else:
        links = index["neighbours"].links()
        rows = sparse.csr_array((links.values, links.columns, links.offsets), (len(events),) * 2)[items]
        vectors = unit(np.sqrt(rows[:, np.unique(rows.indices)].toarray()))
    with threadpool_limits(1):
        drawing = TSNE(
            perplexity=min(20, len(items) // 3), metric="precomputed", init="random", max_iter=400, random_state=seed
        )
        x, y = drawing.fit_transform((1 - vectors @ vectors.T).clip(0)).T.round(2).tolist()
    communities = index["graph"]["community"][items].tolist() if "graph" in index else []
    names = ItemIds(index["ids"]).listed(items)
    return {
        "items": items.tolist(),
        "names": names,
        "x": x,
        "y": y,
        "events": events[items].tolist(),
        "communities": communities,
    }
