"""The intent LSTM, plain or trained as a DQN is: from a replay buffer, with noise that fades."""

import copy
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from nextcart.index.learned.networks import best_device
from nextcart.intent.classifiers import Exercise
from nextcart.intent.members import WINDOW, window_starts
from nextcart.intent.prefixes import Prefixes
from nextcart.onnx import exported
from nextcart.settings.intent import Lstm

DROPOUT = 0.2
BATCH = 256


class Network(nn.Module):
    """From inputs, by time and then session, to the log odds after each event. The sigmoid is in the loss."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.lstms = nn.ModuleList([nn.LSTM(width, 64), nn.LSTM(64, 32)])
        self.norms = nn.ModuleList([nn.BatchNorm1d(64), nn.BatchNorm1d(32)])
        self.dropout = nn.Dropout(DROPOUT)
        self.head = nn.Sequential(nn.Linear(32, 16), nn.ReLU(), nn.Linear(16, 1))

    def forward(self, inputs: torch.Tensor, present: torch.Tensor | None = None) -> torch.Tensor:
        for lstm, norm in zip(self.lstms, self.norms, strict=True):
            states = lstm(inputs)[0]
            if present is None:
                inputs = norm(states.flatten(0, 1)).view_as(states)
            else:  # Padding must not count in the batch's mean.
                inputs = torch.zeros_like(states).index_put((present,), self.dropout(norm(states[present])))
        return self.head(inputs)[..., 0]


class Episodes(NamedTuple):
    """Windows of events. One pass over a window scores every prefix that ends in it."""

    starts: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    """By window and step."""

    @classmethod
    def of(cls, prefixes: Prefixes, buyer_weight: float) -> "Episodes":
        starts, firsts, windows = np.unique(
            window_starts(prefixes.firsts, prefixes.lasts), return_index=True, return_inverse=True
        )
        weights = np.zeros((len(starts), WINDOW), np.float32)
        weights[windows, prefixes.lasts - starts[windows]] = prefixes.weights * buyer_weight**prefixes.labels
        return cls(starts, prefixes.labels[firsts].astype(np.float32), weights)

    def loss(self, network: Network, inputs: torch.Tensor, chosen: np.ndarray, noise: np.ndarray) -> torch.Tensor:
        """`noise` is each window's standard deviation."""
        weights, labels, deviations = (
            torch.tensor(values, dtype=torch.float32, device=inputs.device)
            for values in (self.weights[chosen].T, self.labels[chosen], noise[:, None])
        )
        shown = inputs[(self.starts[chosen] + np.arange(WINDOW)[:, None]).clip(max=len(inputs) - 1)]
        if noise.any():
            shown = shown + deviations * torch.randn_like(shown)
        odds = network(shown, weights.flip(0).cumsum(0).flip(0) > 0)
        return functional.binary_cross_entropy_with_logits(odds, labels.expand_as(odds), weights, reduction="sum")


def fit_lstm(exercise: Exercise, settings: Lstm) -> str:
    torch.manual_seed(exercise.seed)
    torch.set_num_threads(exercise.threads)
    random, inputs = np.random.default_rng(exercise.seed), torch.tensor(exercise.inputs, device=best_device())
    rate = np.average(exercise.learnt.labels, weights=exercise.learnt.weights)
    learnt, checked = (Episodes.of(rows, (1 - rate) / rate) for rows in (exercise.learnt, exercise.checked))
    network = Network(inputs.shape[1]).to(inputs.device)
    optimiser = torch.optim.Adam(network.parameters(), settings.learning_rate)
    buffer = ReplayBuffer(settings.buffer if settings.replay else 0, random)
    best, lowest, best_epoch = network, math.inf, 0
    for epoch in range(settings.epochs):
        network.train()
        epsilon = settings.noise * settings.epsilon_decay**epoch
        for chosen in map(buffer.exchange, _batches(random.permutation(len(learnt.starts)))):
            optimiser.zero_grad()
            noise = settings.noise_size * (random.random(len(chosen)) < epsilon)
            (learnt.loss(network, inputs, chosen, noise) / len(chosen)).backward()
            optimiser.step()
        network.eval()
        with torch.no_grad():
            batches = _batches(np.arange(len(checked.starts)))
            loss = sum(checked.loss(network, inputs, chosen, np.zeros(len(chosen))).item() for chosen in batches)
        if loss < lowest:
            best, lowest, best_epoch = copy.deepcopy(network), loss, epoch
        elif epoch - best_epoch >= settings.patience:
            break
    return exported(best.cpu(), {"inputs": torch.zeros(2, 1, inputs.shape[1])})


class ReplayBuffer:
    """The newest experiences, up to a capacity. With none, a batch is learnt as it comes."""

    def __init__(self, capacity: int, random: np.random.Generator) -> None:
        self._capacity, self._random, self._held = capacity, random, np.zeros(0, np.int64)

    def exchange(self, batch: np.ndarray) -> np.ndarray:
        """Take a batch in, and give as many back at random."""
        if not self._capacity:
            return batch
        self._held = np.append(self._held, batch)[-self._capacity :]
        return self._random.choice(self._held, len(batch))


def _batches(order: np.ndarray) -> Iterator[np.ndarray]:
    return iter(np.array_split(order, math.ceil(len(order) / BATCH)))
