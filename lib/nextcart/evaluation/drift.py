"""Whether features mean the same under two indexes."""

import numpy as np
import pyarrow as pa

from nextcart.candidates.session import INDEX_AGE
from nextcart.candidates.shortlist import Shortlist, Shortlister
from nextcart.index.tables import open_index
from nextcart.logs.batch import Sessions
from nextcart.model.folder import StoredModel


def feature_shifts(cuts: pa.RecordBatch, before: StoredModel, after: StoredModel) -> dict[str, float]:
    """How far each feature's mean over these cuts' candidates moves, in standard deviations."""
    names, sessions = [name for name in before.recipe.features if name != INDEX_AGE], Sessions.from_arrow(cuts)
    if not names:
        return {}
    old, new = (np.nan_to_num(_features(model, sessions).matrix(names)) for model in (before, after))
    spread = np.sqrt((old.var(axis=1, dtype=np.float64) + new.var(axis=1, dtype=np.float64)) / 2)
    return dict(zip(names, ((new.mean(axis=1) - old.mean(axis=1)) / (spread + 1e-9)).tolist(), strict=True))


def _features(model: StoredModel, sessions: Sessions) -> Shortlist:
    return Shortlister(open_index(model.index), model.recipe.candidates).shortlist(sessions)
