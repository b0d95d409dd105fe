"""GRU4Rec with action embeddings. One table serves input and output, and scores are cosines."""

import base64
from collections.abc import Iterator

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from nextcart.index.learned.networks import best_device, first_vectors, fit
from nextcart.index.learned.study import Learnt, Study
from nextcart.index.learned.vectors import vector_table
from nextcart.names import Action
from nextcart.onnx import exported
from nextcart.settings.sources import GRU4Rec

SCALE = 14.0
DROPOUT = 0.3
POPULARITY = 0.5  # The weight of an item's log count in its logit, which spares the cosine from learning it.
NEGATIVES = 2048
EVENTS_PER_BATCH = 2048
MIN_BATCHES = 40


class Encoder(nn.Module):
    """From item vectors and actions, by time and then session, to the direction of each next item."""

    def __init__(self, dimensions: int) -> None:
        super().__init__()
        self.actions = nn.Embedding.from_pretrained(torch.zeros(len(Action), dimensions), freeze=False)
        self.gru = nn.GRU(dimensions, dimensions)
        self.output = nn.Linear(dimensions, dimensions)
        self.dropout = nn.Dropout(DROPOUT)
        self.gain = dimensions**0.5 / 2  # A unit vector's entries are too small to move the gates.

    def forward(self, vectors: torch.Tensor, actions: torch.Tensor) -> torch.Tensor:
        inputs = self.dropout(vectors * self.gain + self.actions(actions))
        states, _ = self.gru(inputs)
        # The GRU learns what to add to the mean of the items so far, which is already a good guess.
        mean = inputs.cumsum(0) / torch.ones_like(inputs[..., :1]).cumsum(0)
        return functional.normalize(self.output(self.dropout(states)) + mean, dim=-1)


def learn(study: Study, settings: GRU4Rec) -> Learnt:
    torch.manual_seed(study.seed)
    random, device = np.random.default_rng(study.seed), best_device()
    items = nn.Parameter(torch.tensor(study.warm(first_vectors(study, settings.dimensions)), device=device))
    encoder = Encoder(settings.dimensions).to(device)
    if study.earlier:
        _restore(encoder, study.earlier.facts["weights"])
    chances = study.counts**0.5 / (study.counts**0.5).sum()
    log_chances = torch.tensor(np.log(chances), dtype=torch.float32, device=device)
    priors = torch.tensor(POPULARITY * np.log(study.counts), dtype=torch.float32, device=device)
    cumulative = np.cumsum(chances)[:-1]

    def loss(places: np.ndarray) -> torch.Tensor:
        """A softmax over the next item and shared negatives, corrected for how often each is drawn."""
        shown = torch.tensor(study.sessions.items[places], dtype=torch.long, device=device)
        actions = torch.tensor(study.sessions.actions[places[:-1]], dtype=torch.long, device=device)
        drawn = torch.tensor(np.searchsorted(cumulative, random.random(min(NEGATIVES, len(chances)))), device=device)
        vectors = functional.normalize(items.index_select(0, torch.cat([shown.flatten(), drawn])), dim=-1)
        own, rivals = vectors[: shown.numel()].view(*shown.shape, -1), vectors[shown.numel() :]
        queries = SCALE * encoder(own[:-1], actions).flatten(0, 1)
        right = (queries * own[1:].flatten(0, 1)).sum(1) + priors[shown[1:].flatten()]
        wrong = torch.addmm(priors[drawn] - log_chances[drawn] - np.log(len(drawn)), queries, rivals.T)
        # The first log-probability gives the log of the sum in one fused pass.
        rest = wrong[:, 0] + functional.cross_entropy(
            wrong, torch.zeros_like(right, dtype=torch.long), reduction="none"
        )
        return functional.softplus(rest - right).mean()

    batches = list(_batches(study, settings.last_events, random))
    losses = fit([items, *encoder.parameters()], batches, loss, study.epochs(settings.epochs), settings, random)
    encoder, vectors = encoder.cpu().eval(), items.detach().cpu()
    with torch.no_grad():
        queries = encoder(functional.normalize(vectors)[None], torch.zeros(1, len(vectors), dtype=torch.long))[0]
    examples = {"vectors": torch.zeros(2, 1, settings.dimensions), "actions": torch.zeros(2, 1, dtype=torch.long)}
    facts = {
        "onnx": exported(encoder, examples),
        "weights": _saved(encoder),
        "last_events": settings.last_events,
        "losses": losses,
    }
    return vector_table(study, vectors.numpy(), queries.numpy(), popularity=POPULARITY / SCALE, **facts)


def _batches(study: Study, longest: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Places of events, by time and then session. A batch's sessions are equally long, so nothing is padded."""
    sessions = study.sessions
    firsts = np.flatnonzero(sessions.positions % longest == 0)
    steps = np.minimum(sessions.steps_back[firsts], longest)
    events = min(EVENTS_PER_BATCH, 1 + steps.sum() // MIN_BATCHES)
    for length in np.unique(steps[steps > 0]):
        alike = random.permutation(firsts[steps == length])
        for batch in np.array_split(alike, min(len(alike), -(-len(alike) * length // events))):
            yield batch + np.arange(length + 1)[:, None]


def _saved(encoder: Encoder) -> str:
    return base64.b64encode(nn.utils.parameters_to_vector(encoder.parameters()).detach().numpy().tobytes()).decode()


def _restore(encoder: Encoder, saved: str) -> None:
    weights = torch.tensor(np.frombuffer(base64.b64decode(saved), np.float32), device=best_device())
    nn.utils.vector_to_parameters(weights, encoder.parameters())
