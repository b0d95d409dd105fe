"""Small inputs that several tests share."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd

from nextcart.logs.batch import Sessions
from nextcart.names import HOUR
from nextcart.sparse import Rows, offsets_of

START = 1_700_000_000_000
EVENT = {"aid": 7, "ts": 1_661_724_000_000, "type": "clicks"}
NO_DESCRIPTIONS = pd.DataFrame(columns=["item", "time", "category", "brand", "price"])
SESSION_TABLE = "session long, items array<int>, times array<long>, actions array<byte>"


def random_sessions(seed, count=150, items=25, longest=30):
    """Rows of a session table, with repeats, ties, and gaps from a millisecond to days."""
    random = np.random.default_rng(seed)
    rows = []
    for session in range(count):
        length = int(random.integers(1, longest))
        gaps = random.choice([0, 1, 5000, 600_000, 5 * HOUR, 30 * HOUR], length, p=[0.1, 0.1, 0.4, 0.2, 0.15, 0.05])
        chosen = (items * random.random(length) ** 2).astype(int)
        actions = random.choice(3, length, p=[0.6, 0.25, 0.15])
        rows.append((session, chosen.tolist(), (START + session * HOUR + gaps.cumsum()).tolist(), actions.tolist()))
    return rows


def as_sessions(rows):
    def flat(field, dtype):
        return np.array([value for row in rows for value in row[field]], dtype)

    return Sessions(offsets_of([len(row[1]) for row in rows]), flat(1, np.int32), flat(2, np.int64), flat(3, np.int8))


def clicks(*sessions):
    """Sessions of clicks a second apart, from lists of items."""
    return as_sessions([(0, items, START + 1000 * np.arange(len(items)), [0] * len(items)) for items in sessions])


def as_dicts(rows: Rows):
    bounds = zip(rows.offsets[:-1], rows.offsets[1:], strict=True)
    return [dict(zip(rows.columns[a:b].tolist(), rows.values[a:b].tolist(), strict=True)) for a, b in bounds]


def lists_without_training_libraries(run):
    program = (
        f"import sys, nextcart; print(nextcart.Recommender.load(sys.argv[1]).recommend([{EVENT}]).clicks);"
        "assert not {'pyspark', 'lightgbm', 'xgboost', 'catboost', 'torch', 'faiss', 'mlflow'} & sys.modules.keys()"
    )
    return json.loads(subprocess.run([sys.executable, "-c", program, run], stdout=subprocess.PIPE, check=True).stdout)
