"""Matrix factorisation of consecutive items: an item should be closer to the next one than to a random one (BPR)."""

import numpy as np

from nextcart.index.learned.study import Learnt, Study
from nextcart.index.learned.vectors import vector_table
from nextcart.kernels import summing_kernel
from nextcart.settings.sources import Factorisation

LEARNING_RATE = 0.1
DECAY = 0.01


def learn(study: Study, settings: Factorisation) -> Learnt:
    return vector_table(study, factorise(study, settings))


def factorise(study: Study, settings: Factorisation) -> np.ndarray:
    random, (before, after) = np.random.default_rng(study.seed), study.pairs()
    vectors = study.warm(random.normal(0, 0.05, (len(study.seen), settings.dimensions)).astype(np.float32))
    epochs = study.epochs(settings.epochs)
    for epoch in range(epochs):
        order, rivals = random.permutation(len(before)), random.choice(study.sessions.items, len(before))
        descend(vectors, before[order], after[order], rivals, np.float32(LEARNING_RATE * (1 - epoch / epochs)))
    return vectors


@summing_kernel
def descend(vectors: np.ndarray, items: np.ndarray, nexts: np.ndarray, rivals: np.ndarray, rate: np.float32) -> None:
    """A step on `-log sigmoid(item . (next - rival))`, with weight decay, for each triple in turn."""
    kept = np.float32(1 - rate * DECAY)
    for at in range(len(items)):
        item, right, wrong = vectors[items[at]], vectors[nexts[at]], vectors[rivals[at]]
        margin = np.float32(0)
        for axis in range(len(item)):
            margin += item[axis] * (right[axis] - wrong[axis])
        step = np.float32(rate / (1 + np.exp(margin)))
        for axis in range(len(item)):
            own = item[axis]
            item[axis] = kept * own + step * (right[axis] - wrong[axis])
            right[axis] = kept * right[axis] + step * own
            wrong[axis] = kept * wrong[axis] - step * own
