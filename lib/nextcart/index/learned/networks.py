"""The training loop that the networks share."""

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
import torch

from nextcart.index.learned.factorisation import factorise
from nextcart.index.learned.study import Study
from nextcart.names import SECOND
from nextcart.settings.sources import Factorisation, Network
from nextcart.sparse import unit

Batch = TypeVar("Batch")


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def first_vectors(study: Study, dimensions: int) -> np.ndarray:
    """A few seconds of matrix factorisation save a network its first epochs, and leave less noise in rare items."""
    return unit(factorise(study, Factorisation(dimensions=dimensions)))


def fit(
    parameters: list[torch.nn.Parameter],
    batches: Sequence[Batch],
    loss: Callable[[Batch], torch.Tensor],
    epochs: int,
    settings: Network,
    random: np.random.Generator,
) -> list[float]:
    """Adam, its rate falling to zero as the epochs or the time budget run out. Returns each epoch's mean loss."""
    optimiser = torch.optim.Adam(parameters, fused=True)
    started, steps, losses = time.monotonic(), epochs * len(batches), np.full((epochs, len(batches)), np.nan)
    for step, batch in enumerate(at for _ in range(epochs) for at in random.permutation(len(batches))):
        spent = (time.monotonic() - started) * SECOND / settings.time_budget
        if spent >= 1:
            break
        # The clock has a say only in its second half, so a run well within its budget is repeatable.
        optimiser.param_groups[0]["lr"] = settings.learning_rate * min(1, 2 * (1 - step / steps), 2 * (1 - spent))
        optimiser.zero_grad()
        value = loss(batches[batch])
        value.backward()
        optimiser.step()
        losses.flat[step] = value.item()
    return [float(np.nanmean(epoch)) for epoch in losses if np.isfinite(epoch).any()]
