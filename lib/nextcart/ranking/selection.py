"""Keeping each action's most important features. The rankers are shared, so the rest are zero in that action's rows."""

import numpy as np

from nextcart.names import Action
from nextcart.ranking.table import Examples, Selection

TREES = 60


def select_features(names: list[str], count: int, seed: int, table: Examples) -> Selection:
    """Importance is a feature's total gain in a small LightGBM ranker of that action alone."""
    import lightgbm

    settings = {"objective": "lambdarank", "max_bin": 63, "seed": seed, "deterministic": True, "verbosity": -1}
    selection = {}
    for target in np.unique(table.targets):
        rows = table.where(table.targets == target)
        examples = lightgbm.Dataset(rows.features, rows.labels, group=rows.sizes, init_score=rows.handicaps)
        gains = lightgbm.train(settings, examples, TREES).feature_importance("gain")[: len(names)]
        selection[Action(target).plural] = [names[at] for at in sorted(np.argsort(gains, kind="stable")[::-1][:count])]
    return selection
