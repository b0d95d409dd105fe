"""Whether one way of listing is clearly worse than another, on the same cuts."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nextcart.candidates.popular import most_popular
from nextcart.candidates.shortlist import in_batches
from nextcart.evaluation.metrics import WEIGHTS, Outcome
from nextcart.index.ids import ItemIds
from nextcart.logs.batch import Sessions, item_rows
from nextcart.logs.split import OWNER
from nextcart.model.folder import StoredModel
from nextcart.model.scorer import Scorer
from nextcart.names import LIST_LENGTH, Action
from nextcart.sparse import among

STANDARD_ERRORS = 3
TOLERANCE = 0.05  # Of the rival's recall. A large log shows differences that matter to no one.


class Verdict(NamedTuple):
    recall: float
    rival_recall: float
    standard_error: float
    """Of their difference."""
    sessions: int

    @property
    def clearly_worse(self) -> bool:
        loss = self.rival_recall - self.recall
        return loss > max(STANDARD_ERRORS * self.standard_error, TOLERANCE * self.rival_recall)


def contest(cuts: pa.RecordBatch, model: StoredModel, rival: StoredModel | None) -> Verdict:
    """Against another model, or the popular list. The cuts' items are numbered as `model` numbers them."""
    ids = ItemIds(model.index["ids"].open())
    if rival:
        theirs = _lists(rival, cuts, ids)
    else:
        popular = [most_popular(model.index["items"].open(), action, LIST_LENGTH).columns for action in Action]
        theirs = np.tile(popular, (len(cuts), 1, 1))
    sessions = np.unique(cuts[OWNER].to_numpy(), return_inverse=True)[1]
    own, other = (np.bincount(sessions, _credits(cuts, lists)) for lists in (_lists(model, cuts, ids), theirs))
    return Verdict(float(own.sum()), float(other.sum()), float(np.std(own - other) * len(own) ** 0.5), len(own))


def _lists(model: StoredModel, cuts: pa.RecordBatch, ids: ItemIds) -> np.ndarray:
    scorer, lists = Scorer(model), []
    for batch in in_batches([cuts]):
        sessions = Sessions.from_arrow(batch, lambda items: scorer.ids.numbers(ids.ids(items.to_numpy())))
        listed = scorer.lists(sessions).items
        lists.append(ids.numbers(scorer.ids.ids(listed.ravel())).reshape(listed.shape) % (len(ids) + 1))
    return np.concatenate(lists)


def _credits(cuts: pa.RecordBatch, lists: np.ndarray) -> np.ndarray:
    """What each cut adds to the total recall."""
    labels = {action: item_rows(cuts[action.plural]) for action in Action}
    outcomes = {a: Outcome(among(lists[:, a], rows), rows.lengths) for a, rows in labels.items() if len(rows.columns)}
    credits = [WEIGHTS[action] * outcome.found / outcome.possible.sum() for action, outcome in outcomes.items()]
    return np.sum(credits, axis=0) / sum(WEIGHTS[action] for action in outcomes)
