"""A capped index of recent sessions, for STAN (Garg et al., 2019). It holds their items, and no id or time."""

import numpy as np

from nextcart.index.learned.study import Learnt, Study, link_columns
from nextcart.settings.sources import SimilarSessions
from nextcart.sparse import Rows, offsets_of, summed, top

LONGEST = 50  # Of a session's newest events. A bot must not be everyone's neighbour.


def learn(study: Study, settings: SimilarSessions) -> Learnt:
    sessions = study.sessions
    wanted = (sessions.lengths > 1) & (np.arange(sessions.size) >= sessions.size - settings.sessions)
    kept = sessions.where(np.repeat(wanted, sessions.lengths) & (sessions.steps_back < LONGEST))
    lengths, recency = kept.lengths[wanted], study.recency(settings.half_life)[wanted]
    stored = Rows(offsets_of(lengths), study.seen[kept.items], np.ones(len(kept.items), np.float32))

    distinct = summed(stored, study.width)
    owners = np.repeat(np.arange(distinct.size), distinct.lengths)
    postings = Rows.grouped(distinct.columns, owners, recency[owners], study.width)
    rarity = np.log1p(distinct.size / np.maximum(postings.lengths, 1))
    postings = top(postings, settings.sessions_per_item)
    weights = postings.values / np.sqrt(distinct.lengths[postings.columns]) * np.repeat(rarity, postings.lengths)

    columns = link_columns(postings.valued(weights)) | link_columns(stored, "session_")
    return Learnt(max(study.width, stored.size), columns, {"neighbours": settings.neighbours})
