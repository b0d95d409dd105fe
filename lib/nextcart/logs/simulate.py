"""A simulated shop. It shows that the jobs work and how fast, and says nothing about accuracy on real shoppers."""

import numpy as np
import pyarrow as pa

from nextcart.names import DAY, SECOND, Action

START = 1_700_000_000_000
AISLE = 25


def simulate_shop(sessions: int, items: int, days: int = 28, seed: int = 0) -> pa.Table:
    """Shoppers browse an aisle, often step to the next item on its shelf, look back, and order what they carted."""
    random = np.random.default_rng(seed)
    popularity = random.lognormal(0, 1, items)
    lengths = random.geometric(0.18, sessions).clip(max=60) + 1
    session, time = np.arange(sessions), START + np.sort(random.integers(days * DAY, size=sessions))
    item = first = random.choice(items, sessions, p=popularity / popularity.sum())
    carted, events = np.full(sessions, -1), []
    for step in range(lengths.max()):
        roll = random.random(sessions) if step else np.ones(sessions)
        carts, orders = roll < 0.1, (roll >= 0.1) & (roll < 0.35) & (carted >= 0)
        in_aisle = item - item % AISLE + (AISLE * random.random(sessions) ** 2).astype(int)
        moves = {0.1: item, 0.4: item + 1, 0.5: first, 0.85: in_aisle, 1.0: random.integers(items, size=sessions)}
        item = np.where(
            orders, carted, np.select([roll < below for below in moves], list(moves.values()), item) % items
        )
        carted = np.select([carts, orders], [item, -1], carted)
        time = time + SECOND + random.exponential(45 * SECOND, sessions).astype(int)
        events.append(np.stack([session, item, time, carts * Action.CART + orders * Action.ORDER])[:, step < lengths])
    session, item, time, action = np.concatenate(events, axis=1)
    words = pa.array([action.plural for action in Action]).take(action)
    return pa.table({"session": session, "aid": item, "ts": time, "type": words})
