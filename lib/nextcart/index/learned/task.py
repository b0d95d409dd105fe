"""One learner's whole job, as it runs on an executor: read the sessions, learn, write the table."""

import time
from dataclasses import dataclass
from functools import partial
from importlib import import_module

import pyarrow.parquet as pq
from threadpoolctl import threadpool_limits

from nextcart.index.learned.study import Learnt, Study
from nextcart.index.tables import SHARD_ROWS, StoredTable, open_index
from nextcart.logs.batch import Sessions, oldest_first
from nextcart.settings.sources import Learner
from nextcart.storage import Location


@dataclass(frozen=True)
class Task:
    name: str
    """Of the learner's module, its settings and its table."""
    settings: Learner
    sessions: Location
    index: dict[str, StoredTable]
    earlier: StoredTable | None
    target: Location
    seed: int
    threads: int

    def run(self) -> float:
        """Returns the seconds that it took."""
        started, learner = time.perf_counter(), import_module(f"{__package__}.{self.name}")
        sessions = Sessions.from_arrow(oldest_first(self.sessions.read_parquet()))
        study = Study.of(sessions, open_index(self.index), self.earlier.open() if self.earlier else None, self.seed)
        import_module("faiss")  # The limit reaches only libraries that are loaded.
        with threadpool_limits(self.threads):
            write_learnt(learner.learn(study, self.settings), self.target)
        return round(time.perf_counter() - started, 2)


def write_learnt(learnt: Learnt, target: Location) -> StoredTable:
    target.delete()
    step = SHARD_ROWS // 4
    for first in range(0, learnt.rows, step):
        with (target / f"part-{first // step:05}.parquet").writing() as file:
            pq.write_table(learnt.shard(first, min(learnt.rows, first + step)), file, use_dictionary=False)
    return StoredTable.sealed(target, learnt.rows, learnt.facts, partial(map, Location.checksum))
