import pyarrow.parquet as pq
import pytest

from nextcart import Recommender
from tests.cluster.hosts import Standalone

FEW_TREES = [f"--set=rankers.{ranker}.trees=20" for ranker in ("lightgbm", "xgboost")]


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with Standalone(tmp_path_factory.mktemp("cluster")) as running:
        yield running


def assert_lists_are_the_models(lists, run, log):
    model, events = Recommender.load(run), pq.read_table(log).to_pandas().groupby("session")
    rows = pq.read_table(lists).to_pylist()
    assert len(rows) == 3 * len(events)
    for row in rows[::50]:
        assert row["items"] == getattr(
            model.recommend(events.get_group(row["session"]).to_dict("records")), row["type"]
        )
