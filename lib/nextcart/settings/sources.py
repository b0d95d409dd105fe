"""The settings of the optional sources."""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from nextcart.names import DAY, MINUTE
from nextcart.settings.values import Duration, Section, Share

Dimensions = Annotated[int, Field(ge=2, le=1024)]
Epochs = Annotated[int, Field(ge=1, le=1000)]


class Learner(Section):
    enabled: bool = False
    """Whether this source is built and used."""


class Word2Vec(Learner):
    dimensions: Dimensions = 64
    """The length of an item's vector."""
    window: int = Field(default=5, ge=1, le=100)
    """How many events apart an item's context may be."""
    epochs: Epochs = 3
    """Passes over the sessions."""


class Factorisation(Learner):
    dimensions: Dimensions = 64
    """The length of an item's vector."""
    epochs: Epochs = 30
    """Passes over the pairs."""


class ProNE(Learner):
    dimensions: Dimensions = 128
    """The length of an item's vector."""
    order: int = Field(default=5, ge=2, le=20)
    """Terms of the spectral filter."""
    backward: Share = 0.5
    """The weight of an edge against its direction."""


class Clusters(Learner):
    count: int = Field(default=1000, ge=1, le=100_000)
    """The most clusters."""
    vectors: Literal["prone", "word2vec", "factorisation"] = "prone"
    """The source whose item vectors make a session's."""
    half_life: Duration = 14 * DAY
    """The age at which a session counts half towards its cluster's popular items."""


class SimilarSessions(Learner):
    sessions: int = Field(default=1_000_000, ge=1)
    """The most sessions in the index."""
    sessions_per_item: int = Field(default=200, ge=1, le=10_000)
    """How many of an item's newest sessions can be found through it."""
    neighbours: int = Field(default=100, ge=1, le=10_000)
    """How many similar sessions vote."""
    half_life: Duration = 60 * DAY
    """The age at which a session's vote counts half."""


class Network(Learner):
    learning_rate: Share = 0.005
    """Adam's rate at the start."""
    time_budget: Duration = 10 * MINUTE
    """When training stops, whatever epochs remain. It applies to each of a run's two indexes."""


class GraphSAGE(Network):
    dimensions: Dimensions = 64
    """The length of an item's vector."""
    epochs: Epochs = 1
    """Passes over the edges."""


class GRU4Rec(Network):
    dimensions: Dimensions = 128
    """The length of an item's vector, and of the GRU's state."""
    learning_rate: Share = 0.003
    """Adam's rate at the start."""
    epochs: Epochs = 3
    """Passes over the sessions."""
    last_events: int = Field(default=20, ge=1, le=500)
    """How many of a session's newest events the GRU reads."""


class Learners(Section):
    max_events: int = Field(default=10_000_000, ge=1000)
    """About how many of the newest events they learn from, at most."""

    def enabled_ones(self) -> dict[str, Learner]:
        return {name: value for name, value in self if isinstance(value, Learner) and value.enabled}


class Sources(Learners):
    word2vec: Word2Vec = Word2Vec()
    factorisation: Factorisation = Factorisation()
    prone: ProNE = ProNE()
    similar_sessions: SimilarSessions = SimilarSessions()
    clusters: Clusters = Clusters()

    @model_validator(mode="after")
    def _clusters_have_vectors(self) -> "Sources":
        if self.clusters.enabled and self.clusters.vectors not in self.enabled_ones():
            raise ValueError(f"clusters need sources.{self.clusters.vectors}.enabled = true")
        return self


class Networks(Learners):
    graphsage: GraphSAGE = GraphSAGE()
    gru4rec: GRU4Rec = GRU4Rec()


class Catalogue(Section):
    enabled: bool = True
    """Whether category, brand and price are used, where the log or `--items` has them."""
