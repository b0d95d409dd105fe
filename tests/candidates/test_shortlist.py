import numpy as np
import pytest

from nextcart.candidates.covisitation import HOP_LINKS, PRIOR
from nextcart.candidates.session import INDEX_AGE
from nextcart.candidates.shortlist import Shortlister
from nextcart.candidates.source import Query
from nextcart.candidates.walks import FAINT, FIRST_LINKS
from nextcart.index.covisit.neighbours import weights_of, widened
from nextcart.index.tables import open_index
from nextcart.model.folder import StoredModel
from nextcart.names import DAY
from nextcart.settings.schema import Candidates
from nextcart.storage import Location
from tests.samples import START, as_dicts, as_sessions, clicks, random_sessions

ROWS = random_sessions(0, count=30, items=600)


@pytest.fixture(scope="module")
def index(trained):
    return open_index(StoredModel.in_use(Location.of(trained)).index)


@pytest.fixture(scope="module")
def shortlister(index):
    return Shortlister(index, Candidates(walks=10))


def test_a_shortlist_is_full_and_has_no_repeats(shortlister):
    shortlist = shortlister.shortlist(clicks([], [-1, -1], [5], [5] * 10_000, list(range(500))))
    assert [len(set(items)) for items in shortlist.items] == [Candidates().count] * 5
    assert (shortlist.items[0] == shortlist.items[1]).all()
    assert np.isfinite(shortlist.matrix(list(shortlist.features))).all()


def test_a_session_is_described_the_same_alone_and_among_others(shortlister):
    together = shortlister.shortlist(as_sessions(ROWS))
    names = list(together.features)
    alone = [shortlister.shortlist(as_sessions([row])).matrix(names) for row in ROWS]
    np.testing.assert_array_equal(np.concatenate(alone, axis=1), together.matrix(names))


def test_session_and_revisit_features_worked_by_hand(shortlister):
    times = [START, START + 10_000, START + 30_000, START + 60_000]  # A Tuesday.
    shortlist = shortlister.shortlist(as_sessions([(0, [5, 9, 5, 7], times, [0, 0, 1, 0])]))
    matrix = dict(zip(shortlist.features, shortlist.matrix(list(shortlist.features)), strict=True))
    expected = {
        **{"session_clicks": 3, "session_carts": 1, "session_distinct_items": 3, "session_distinct_actions": 2},
        **{"session_mean_action": 0.25, "session_seconds": 60, "session_weekday": 1},
        **{"revisit_clicks": 1, "revisit_carts": 1, "revisit_steps_since_last": 1, "revisit_steps_since_first": 3},
        **{"revisit_seconds_since_last": 30, "revisit_seconds_viewed": 40, "revisit_returns": 1},
    }
    assert {name: matrix[name][shortlist.items[0].tolist().index(5)] for name in expected} == expected


def test_the_indexs_age_counts_from_its_end(index, shortlister):
    rows = [(0, [5], [index["items"].facts["end"] + days * DAY], [0]) for days in (-1, 3)]
    assert shortlister.shortlist(as_sessions(rows)).features[INDEX_AGE].ravel().tolist() == [0, 3]


def test_pair_and_community_features_equal_their_definitions(index, shortlister):
    sessions, table = as_sessions(ROWS), index["neighbours"]
    shortlist, view = shortlister.shortlist(sessions), list(table.facts["views"]).index("all")
    weights = as_dicts(table.links().valued(widened(weights_of(table)[:, view])))
    events, community = index["items"]["events"], index["graph"]["community"]
    for row, seeds in enumerate(as_dicts(Query.of(sessions, Candidates().seeds, len(events)).seeds)):
        pair = np.array([[weights[seed].get(item, 0) for item in shortlist.items[row]] for seed in seeds])
        shares, rates = np.array(list(seeds.values())), pair / (events[list(seeds), None] + PRIOR)
        expected = {
            "all_per_day": pair.sum(axis=0) / index["items"].facts["days"],
            "all_rate": shares @ rates,
            "all_last_rate": rates[0],
            "graph_same_community": shares @ (community[list(seeds), None] == community[shortlist.items[row]]),
        }
        for name, values in expected.items():
            np.testing.assert_allclose(shortlist.features[name][row], values, rtol=1e-5, err_msg=name)


def test_walks_equal_their_definition(index, shortlister):
    def dense(first):
        matrix = np.zeros((links.size, links.size))
        for item, row in enumerate(as_dicts(links.firsts(first))):
            matrix[item, list(row)] = list(row.values())
        return matrix

    links, session = index["neighbours"].links(), clicks([5, 80, 300])
    shortlist, seeds = shortlister.shortlist(session), Query.of(session, 3, links.size).seeds
    near, far = (dense(FIRST_LINKS)[seeds.columns], (dense(HOP_LINKS) @ dense(HOP_LINKS))[seeds.columns])
    near, far = (chances / chances.sum(axis=1, keepdims=True) for chances in (near, far))
    expected = {
        "walk_log": seeds.values @ np.log1p((near + far) / 2 / FAINT),
        "walk_far_last": far[0],
        "walk_back_root": seeds.values @ np.sqrt(far / (index["items"]["events"] + PRIOR) @ dense(HOP_LINKS).T),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(shortlist.features[name][0], values[shortlist.items[0]], rtol=1e-3, err_msg=name)
