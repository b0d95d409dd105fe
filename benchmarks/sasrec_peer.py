"""RecTools' SASRec, in an environment of its own: sasrec_peer.py TRAIN.parquet TEST.parquet LISTS.csv"""

import sys

import pandas as pd
from pytorch_lightning import seed_everything
from rectools import Columns
from rectools.dataset import Dataset
from rectools.models import SASRecModel


def dataset(file: str) -> Dataset:
    events = pd.read_parquet(file)
    times = pd.to_datetime(events["ts"], unit="ms")
    columns = {Columns.User: events["session"], Columns.Item: events["aid"], Columns.Datetime: times, Columns.Weight: 1}
    return Dataset.construct(pd.DataFrame(columns))


if __name__ == "__main__":
    train, test, out = sys.argv[1:]
    seed_everything(0)
    model = SASRecModel(n_blocks=1, n_factors=96, session_max_len=12, loss="sampled_softmax", n_negatives=64, epochs=8)
    model.fit(dataset(train))
    sessions = dataset(test)
    found = model.recommend(sessions.user_id_map.external_ids, sessions, k=20, filter_viewed=False)
    lists = found[Columns.Item].astype(str).groupby(found[Columns.User].astype(str) + "_clicks").agg(" ".join)
    lists.rename("labels").rename_axis("session_type").to_csv(out)
