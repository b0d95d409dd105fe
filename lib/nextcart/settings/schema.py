"""Every setting, with its default, its limits and its meaning."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from nextcart.names import DAY, LIST_LENGTH, ActionWord
from nextcart.settings.intent import Demand, Intent
from nextcart.settings.logs import Input, Window
from nextcart.settings.sources import Catalogue, Networks, Sources
from nextcart.settings.values import (
    EVERY_ACTION,
    ActionWeights,
    Duration,
    Moment,
    Section,
    Share,
    Url,
    ViewName,
    Vote,
    Words,
)

MAX_LEAVES = 64  # A tree's leaves are the bits of one machine word.
MAX_COPIES = 16


class Split(Section):
    cutoff: Moment | None = None
    """Where history ends and the hold-out starts. By default it follows from the log."""
    share: float = Field(default=0.15, gt=0, le=0.4)
    """The newest share of sessions that is held out. A log with few orders gives up to twice that."""
    cuts: int = Field(default=100_000, ge=100, le=2_000_000)
    """About how many prefixes are cut from the hold-out, at most."""
    cuts_per_session: int = Field(default=16, ge=1)
    """The most prefixes that one session gives."""


class View(Section):
    """One way of counting pairs of events in a session."""

    enabled: bool = True
    """False removes a view that the preset has."""
    from_: ActionWeights = Field(default=EVERY_ACTION, alias="from")
    """The actions on the first item: a list, or a table of weights."""
    to: ActionWeights = EVERY_ACTION
    """The actions on its neighbour, likewise."""
    within: Duration = DAY
    """The longest time between the two events."""
    span: int = Field(default=20, ge=1, le=500)
    """How many events apart they may be."""
    direction: Literal["both", "forward", "backward"] = "both"
    """Whether the neighbour comes after the item, before it, or either."""
    once: bool = False
    """Count only a session's heaviest pair of the same two items."""
    distance_decay: float = Field(default=0, ge=0, le=4)
    """Divide a pair by its distance in events, to this power."""
    length_decay: float = Field(default=0, ge=0, le=2)
    """Divide a pair by its session's length, to this power."""
    gap_scale: Duration | None = None
    """The time between the two events at which a pair counts half."""
    half_life: Duration | None = None
    """The age at which a pair counts half."""
    newest_weight: float = Field(default=1, ge=0, le=100)
    """A pair's weight at the end of the log. It changes in a straight line from 1 at the start."""
    top: int = Field(default=20, ge=1, le=1000)
    """How many neighbours each item keeps for this view."""
    vote: Vote = 1
    """The view's weight in choosing candidates."""


class Covisit(Section):
    engine: Literal["kernel", "sql"] = "kernel"
    """`sql` runs Spark SQL's windowed self-join, which gives the same table more slowly."""
    max_megabytes: float = Field(default=2048, gt=0)
    """The neighbour table's size limit. Rare items give up neighbours first."""
    actions: list[ActionWord] = Field(default=list(EVERY_ACTION), min_length=1)
    """The events that are counted. Others are taken out of their sessions first."""
    last_events: int | None = Field(default=None, ge=2)
    """Of those, count only this many of each session's newest."""
    views: dict[ViewName, View] = Field(max_length=64)

    @field_validator("views")
    @classmethod
    def _enabled_only(cls, views: dict[str, View]) -> dict[str, View]:
        enabled = {name: view for name, view in views.items() if view.enabled}
        if not any(view.vote for view in enabled.values()):
            raise ValueError("at least one view must be enabled, with a vote above 0")
        return enabled


class Graph(Section):
    enabled: bool = True
    """Whether GraphFrames adds degrees, PageRank and communities."""
    edges: int = Field(default=8, ge=1, le=100)
    """How many of its strongest neighbours each item links to."""
    pagerank_rounds: int = Field(default=5, ge=1, le=50)
    """Rounds of PageRank."""
    community_rounds: int = Field(default=4, ge=1, le=50)
    """Rounds of label propagation."""


class Votes(Section):
    revisit: Vote = 4
    """The weight of the session's own items in the first stage."""
    covisit: Vote = 1
    """The weight of their neighbours."""
    second_hop: Vote = 1.5
    """The weight of the neighbours' neighbours."""
    popular: Vote = 0.01
    """The weight of what is popular lately."""
    catalogue: Vote = 0.1
    """The weight of popular items of the session's categories."""
    new_items: Vote = 0.1
    """The weight of their items that are too new to have neighbours."""
    word2vec: Vote = 0.3
    """The weight of Word2Vec's nearest items."""
    factorisation: Vote = 0.3
    """The weight of matrix factorisation's nearest items."""
    prone: Vote = 0.3
    """The weight of ProNE's nearest items."""
    similar_sessions: Vote = 1
    """The weight of the votes of similar sessions."""
    clusters: Vote = 0.3
    """The weight of the nearest clusters' popular items."""
    graphsage: Vote = 0.3
    """The weight of GraphSAGE's nearest items."""
    gru4rec: Vote = 1
    """The weight of GRU4Rec's predictions."""


class Candidates(Section):
    count: int = Field(default=100, ge=LIST_LENGTH, le=1000)
    """How many candidates the rankers see for each session."""
    last_events: int = Field(default=200, ge=1, le=10_000)
    """How many of a session's newest events are read."""
    seeds: int = Field(default=30, ge=1, le=1000)
    """How many of its items are asked for their neighbours."""
    walks: int = Field(default=0, ge=0, le=100)
    """How many of its newest items each start a walk of their own, which gives features."""
    votes: Votes = Votes()


class KeptNegatives(Section):
    click: Share = 0.25
    """The share of wrong candidates kept for learning clicks."""
    cart: Share = 0.5
    """The same for carts."""
    order: Share = 0.2
    """The same for orders."""


class Oversampling(Section):
    cart: int = Field(default=1, ge=1, le=MAX_COPIES)
    """How many times a cut with a cart is used, each time with other negatives."""
    order: int = Field(default=1, ge=1, le=MAX_COPIES)
    """The same for orders."""


class Ranker(Section):
    enabled: bool = False
    """Whether this ranker is trained."""


class Layers(Ranker):
    units: list[Annotated[int, Field(ge=1, le=1024)]] = Field(default=[128, 32], max_length=8)
    """The size of each hidden layer."""
    epochs: int = Field(default=10, ge=1, le=1000)
    """Passes over the table."""
    learning_rate: Share = 0.003
    """Adam's rate at the start."""
    decay: float = Field(default=0.6, ge=0, le=10)
    """The weight decay for a table of 10,000 sessions. It is up to ten times as strong for fewer."""


class Booster(Ranker):
    trees: int = Field(default=200, ge=1, le=10_000)
    """The most trees. Early stopping may keep fewer."""
    learning_rate: Share = 0.1
    """Each tree's shrinkage."""
    leaves: int = Field(default=32, ge=2, le=MAX_LEAVES)
    """The most leaves in a tree."""
    feature_share: Share = 0.2
    """The share of features that each tree may use."""
    l2: float = Field(default=20, ge=0)
    """The penalty on leaf values."""
    patience: int = Field(default=60, ge=1)
    """Rounds without a better validation score before training stops."""

    @property
    def depth(self) -> int:
        """Of the deepest full tree that has no more leaves than allowed."""
        return self.leaves.bit_length() - 1


class Rankers(Section):
    max_rows: int = Field(default=1_500_000, ge=1000)
    """About how many rows a ranker learns from, at most."""
    negatives: KeptNegatives = KeptNegatives()
    oversampling: Oversampling = Oversampling()
    features_per_action: int | None = Field(default=None, ge=1)
    """Keep only this many of each action's most important features."""
    perceptron: Layers = Layers()
    lightgbm: Booster = Booster()
    xgboost: Booster = Booster()
    catboost: Booster = Booster()

    def enabled_ones(self) -> dict[str, Ranker]:
        return {name: value for name, value in self if isinstance(value, Ranker) and value.enabled}


class Blend(Section):
    trials: int = Field(default=30, ge=1, le=10_000)
    """How many sets of weights Optuna tries for each action and fold."""
    folds: int = Field(default=3, ge=2, le=20)
    """Folds of the cross-validation, by session."""
    min_sessions: int = Field(default=200, ge=1)
    """With fewer labelled sessions than this, an action's rankers weigh the same."""


class Rules(Section):
    k: int = Field(default=LIST_LENGTH, ge=1, le=500)
    """The length of a list."""
    blocked: Words = []
    """Items that are never listed."""
    blocked_file: Url | None = None
    """A file of more: one id a line, or CSV or Parquet with an item column."""
    allowed: Words | None = None
    """The only items that are listed."""
    allowed_file: Url | None = None
    """A file of those, such as what is in stock. The server reads both files again when they change."""
    leave_out: Literal["nothing", "ordered", "seen"] = "nothing"
    """Which of the session's own items are not listed: `nothing`, those `ordered`, or all that it has `seen`."""
    combined: ActionWeights | None = None
    """Weights for one more list, such as `{ click = 1, cart = 3, order = 6 }`."""


class Report(Section):
    enabled: bool = True
    """Whether `report.html` is written."""


class Tracking(Section):
    enabled: bool = True
    """Whether the run is logged to MLflow."""
    experiment: str = "nextcart"
    """The MLflow experiment's name."""


class Settings(Section):
    seed: int = Field(default=0, ge=0, lt=2**31)
    """Seeds the cuts, the sampling, the rankers and the blend."""
    keep_models: int = Field(default=5, ge=2)
    """How many published models the run folder keeps."""
    check_model: bool = True
    """Whether a model that is clearly worse than the popular list, or than the one in use, is kept out of use."""
    input: Input = Input()
    window: Window = Window()
    split: Split = Split()
    covisit: Covisit
    graph: Graph = Graph()
    catalogue: Catalogue = Catalogue()
    sources: Sources = Sources()
    networks: Networks = Networks()
    candidates: Candidates = Candidates()
    rankers: Rankers = Rankers()
    blend: Blend = Blend()
    intent: Intent = Intent()
    demand: Demand = Demand()
    rules: Rules = Rules()
    report: Report = Report()
    tracking: Tracking = Tracking()
