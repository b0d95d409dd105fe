"""GraphSAGE (Hamilton et al., 2017) on the item graph: two layers of means over sampled neighbours, unsupervised."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from nextcart.index.learned.networks import best_device, fit
from nextcart.index.learned.study import Learnt, Study
from nextcart.index.learned.vectors import vector_table
from nextcart.settings.sources import GraphSAGE

SAMPLES = (5, 5)  # Neighbours drawn for the outer layer, and for each of those.
EXPORT_DRAWS = 4
EDGES_PER_BATCH = 1024
MIN_BATCHES = 20
NEGATIVES = 256
NEGATIVE_WEIGHT = 20.0
SCALE, MARGIN = 10.0, 0.5


class Sage(nn.Module):
    def __init__(self, study: Study, dimensions: int, random: np.random.Generator) -> None:
        super().__init__()
        before, after = study.pairs()
        loops = np.arange(len(study.seen))  # So that every item has a neighbour.
        items, neighbours = np.r_[before, after, loops], np.r_[after, before, loops]
        self._random, self._neighbours, self._degrees = (
            random,
            neighbours[np.argsort(items, kind="stable")],
            np.bincount(items),
        )
        self._starts = np.cumsum(self._degrees) - self._degrees
        fresh = random.normal(0, dimensions**-0.5, (len(loops), dimensions)).astype(np.float32)
        self.features = nn.Parameter(torch.tensor(study.warm(fresh)))
        self.inner, self.outer = nn.Linear(2 * dimensions, dimensions), nn.Linear(2 * dimensions, dimensions)

    def forward(self, items: np.ndarray) -> torch.Tensor:
        near = np.c_[items, self._sample(items, SAMPLES[0])].ravel()
        own = self.features.index_select(0, self._tensor(near))
        around = functional.embedding_bag(self._tensor(self._sample(near, SAMPLES[1])), self.features, mode="mean")
        hidden = (functional.relu(self.inner(torch.cat([own, around], 1))) + own + around).view(
            len(items), 1 + SAMPLES[0], -1
        )
        own, around = hidden[:, 0], hidden[:, 1:].mean(1)
        return functional.normalize(self.outer(torch.cat([own, around], 1)) + own + around)

    def _sample(self, items: np.ndarray, count: int) -> np.ndarray:
        """Neighbours, each as likely as its edge is frequent."""
        draws = self._random.random((len(items), count)) * self._degrees[items, None]
        return self._neighbours[self._starts[items, None] + draws.astype(np.int64)]

    def _tensor(self, items: np.ndarray) -> torch.Tensor:
        return torch.tensor(items, dtype=torch.long, device=self.features.device)


def learn(study: Study, settings: GraphSAGE) -> Learnt:
    torch.manual_seed(study.seed)
    random, (before, after) = np.random.default_rng(study.seed), study.pairs()
    sage = Sage(study, settings.dimensions, random).to(best_device())

    def loss(edges: np.ndarray) -> torch.Tensor:
        drawn = random.choice(study.sessions.items, NEGATIVES)
        items, partners, rivals = sage(np.r_[before[edges], after[edges], drawn]).split(
            [len(edges), len(edges), NEGATIVES]
        )
        together, apart = SCALE * ((items * partners).sum(1) - MARGIN), SCALE * (items @ rivals.T - MARGIN)
        return -functional.logsigmoid(together).mean() - NEGATIVE_WEIGHT * functional.logsigmoid(-apart).mean()

    count = max(MIN_BATCHES, len(before) // EDGES_PER_BATCH)
    batches = [edges for edges in np.array_split(random.permutation(len(before)), count) if len(edges)]
    losses = fit(list(sage.parameters()), batches, loss, study.epochs(settings.epochs), settings, random)
    with torch.no_grad():
        blocks = np.array_split(np.arange(len(study.seen)), 1 + len(study.seen) // EDGES_PER_BATCH)
        vectors = torch.cat([torch.stack([sage(block) for _ in range(EXPORT_DRAWS)]).mean(0) for block in blocks])
    return vector_table(study, vectors.cpu().numpy(), losses=losses)
