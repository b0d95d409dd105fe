"""Every learnt source keeps the same contract, and finds the aisles that the simulated shop was built with."""

from importlib import import_module

import numpy as np
import pytest

from nextcart.candidates.shortlist import SOURCES
from nextcart.candidates.source import Chosen, Query
from nextcart.index.learned.study import Study
from nextcart.index.learned.task import write_learnt
from nextcart.index.tables import StoredTable
from nextcart.logs.batch import Sessions
from nextcart.logs.simulate import AISLE
from nextcart.settings.schema import Candidates
from nextcart.settings.sources import Networks, Sources
from nextcart.sparse import Rows, slots, top
from nextcart.storage import Location
from tests.samples import as_dicts, clicks

ITEMS = 600
SETTINGS = dict(Sources()) | dict(Networks())
NAMES = [
    *("word2vec", "factorisation", "prone", "clusters", "similar_sessions"),
    *(pytest.param(network, marks=pytest.mark.neural) for network in ("graphsage", "gru4rec")),
]


@pytest.fixture(scope="module")
def learn(indexed, tmp_path_factory):
    sessions = Sessions.from_arrow(
        Location.of(indexed / "work/sessions").read_parquet().combine_chunks().to_batches()[0]
    )
    index = {"items": StoredTable.at(Location.of(indexed / "work/history-index/items")).open()}

    def learnt(name, earlier=None, sessions=sessions, **changes):
        if name == "clusters":
            index["prone"] = learnt("prone")["prone"]
        study, settings = Study.of(sessions, index, earlier, seed=0), SETTINGS[name].model_copy(update=changes)
        table = import_module(f"nextcart.index.learned.{name}").learn(study, settings)
        return index | {name: write_learnt(table, Location.of(tmp_path_factory.mktemp(name))).open()}

    return learnt


@pytest.fixture(scope="module", params=NAMES)
def source(request, learn):
    return request.param, opened(request.param, learn(request.param))


def opened(name, index):
    return dict(SOURCES)[name](name, index, Candidates())


def ask(source, *sessions):
    """The source's proposals, and its features for every item."""
    advice = source.advise(Query.of(clicks(*sessions), Candidates().seeds, ITEMS))
    every = np.tile(np.arange(ITEMS, dtype=np.int32), (len(sessions), 1))
    features = advice.describe(Chosen(Rows.of(every, every), every))
    return advice.proposals, {name: np.broadcast_to(values, every.shape) for name, values in features.items()}


def share_in_aisle(name, source):
    items = np.arange(0, ITEMS, 7)
    best = top(ask(source, *([item] for item in items))[0][name], 10)
    return np.mean(best.columns // AISLE == np.repeat(items // AISLE, best.lengths))


def test_the_contract(source):
    name, source = source
    sessions = [[], [3], [3, 3, 40, 599], list(range(200))]
    proposals, features = ask(source, *sessions)
    rows = proposals[name]
    assert name in dict(Candidates().votes)
    assert [bool(length) for length in rows.lengths] == [False, True, True, True]
    assert [len(row) for row in as_dicts(rows)] == rows.lengths.tolist(), "an item is proposed once"
    assert 0 <= rows.columns.min() <= rows.columns.max() < ITEMS
    assert (np.isfinite(rows.values) & (rows.values >= 0)).all()
    assert features
    assert all(np.isfinite(values).all() for values in features.values())
    assert (slots(ITEMS) == -1).all()
    for at, session in enumerate(sessions):
        alone, described = ask(source, session)
        assert as_dicts(alone[name]) == [as_dicts(rows)[at]]
        assert all((described[feature][0] == features[feature][at]).all() for feature in features)


def test_it_learns_the_aisles(source):
    assert share_in_aisle(*source) > 0.7  # By chance it would be 0.04.


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("sessions", [[[1], [2]], [[1, 2, 3], [3, 1]]])
def test_a_log_with_next_to_nothing_in_it(learn, name, sessions):
    _, features = ask(opened(name, learn(name, sessions=clicks(*sessions))), [1], [500])
    assert all(np.isfinite(values).all() for values in features.values())


@pytest.mark.parametrize("name", ["word2vec", "factorisation", *NAMES[-2:]])
def test_a_warm_start_keeps_what_was_learnt(learn, name):
    few = clicks(*([item, (item * 37) % ITEMS] for item in range(ITEMS)))  # These say nothing of aisles.
    cold, warm = (opened(name, learn(name, earlier, few, epochs=1)) for earlier in (None, learn(name)[name]))
    assert share_in_aisle(name, warm) > share_in_aisle(name, cold) + 0.2


@pytest.mark.neural
def test_gru4rec_reads_the_order_of_events(learn):
    """The next item is on the shelf after the last one, and not after the first."""
    source, pairs = opened("gru4rec", learn("gru4rec", epochs=15)), [[item, item + 300] for item in range(0, 290, 5)]
    scores = ask(source, *pairs)[1]["gru4rec_session"]
    assert np.mean([row[last + 1] > row[first + 1] for row, (first, last) in zip(scores, pairs, strict=True)]) > 0.9


@pytest.mark.neural
def test_a_network_stops_at_its_time_budget(learn):
    assert 0 < len(learn("gru4rec", epochs=1000, time_budget=1500)["gru4rec"].facts["losses"]) < 1000


def test_a_step_of_factorisation_follows_the_gradient():
    from nextcart.index.learned.factorisation import DECAY, descend

    item, right, wrong = vectors = np.random.default_rng(0).normal(size=(3, 8)).astype(np.float32)
    slope = 1 / (1 + np.exp(item @ (right - wrong)))
    expected = (1 - 0.1 * DECAY) * vectors + 0.1 * slope * np.stack([right - wrong, item, -item])
    descend(vectors, *np.arange(3, dtype=np.int32)[:, None], np.float32(0.1))
    np.testing.assert_allclose(vectors, expected, rtol=1e-5)


def test_cosines_equal_their_definition(learn):
    index = learn("factorisation")
    vectors, query = index["factorisation"].matrix("vectors", 64), Query.of(clicks([5, 80, 300]), 30, ITEMS)
    features, centre = ask(opened("factorisation", index), [5, 80, 300])[1], query.seeds.values @ vectors[[300, 80, 5]]
    np.testing.assert_allclose(features["factorisation_last"][0], vectors @ vectors[300], atol=1e-5)
    np.testing.assert_allclose(
        features["factorisation_session"][0], vectors @ centre / np.linalg.norm(centre), atol=1e-5
    )


def test_similar_sessions_vote_most_for_what_was_near_the_shared_item(learn):
    source = opened("similar_sessions", learn("similar_sessions", sessions=clicks([1, 2, 3, 4], [5, 6], [1])))
    (votes,) = as_dicts(ask(source, [2])[0]["similar_sessions"])
    assert {item: vote / votes[2] for item, vote in votes.items()} == pytest.approx({1: 0.8, 2: 1, 3: 0.8, 4: 2 / 3})
