"""The settings of purchase intent and of demand."""

from typing import Literal

from pydantic import Field

from nextcart.settings.values import Section, Share

NETWORKS = ("lstm", "dqn_lstm")
IntentModel = Literal["logistic", "forest", "xgboost", "lstm", "dqn_lstm"]


class Lstm(Section):
    epochs: int = Field(default=50, ge=1, le=1000)
    """The most passes over the sessions."""
    patience: int = Field(default=10, ge=1)
    """Passes without a lower validation loss before training stops."""
    learning_rate: Share = 0.001
    """Adam's rate."""
    replay: bool = True
    """Whether `dqn_lstm` draws its batches from a buffer of the newest examples."""
    buffer: int = Field(default=10_000, ge=1)
    """How many examples that holds."""
    noise: bool = True
    """Whether `dqn_lstm` adds noise to a share of the examples, epsilon, which starts at 1."""
    noise_size: Share = 0.1
    """Its standard deviation. Inputs are between 0 and 1."""
    epsilon_decay: Share = 0.8
    """What epsilon is multiplied by after each pass."""


class Intent(Section):
    enabled: bool = True
    """Whether an intent model is trained."""
    models: list[IntentModel] = Field(default=["logistic", "xgboost"], min_length=1)
    """Those that are blended: `logistic`, `forest`, `xgboost`, and with the `neural` extra `lstm` and `dqn_lstm`."""
    split: Literal["time", "user"] = "time"
    """Whether the reported scores are for later sessions, or for other users."""
    ended_sessions: bool = False
    """Also learn from sessions cut after their last event, so that the probability allows for leaving at once."""
    max_events: int = Field(default=1_000_000, ge=1000)
    """About how many events it learns from, at most."""
    lstm: Lstm = Lstm()

    @property
    def networks(self) -> list[str]:
        return [name for name in self.models if name in NETWORKS and self.enabled]


class Demand(Section):
    enabled: bool = True
    """Whether the model can forecast each item's orders."""
