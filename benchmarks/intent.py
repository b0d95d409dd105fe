"""Purchase intent on each log's test prefixes that hold no order, by model; and the run's demand backtest.

A log is a folder as `accuracy` takes it, and RUNS holds that benchmark's run of it.
"""

import json
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import typer
from threadpoolctl import threadpool_limits

from benchmarks.measuring import nextcart
from nextcart.index.ids import ItemIds
from nextcart.index.learned.task import write_learnt
from nextcart.index.tables import StoredTable
from nextcart.intent.learning import Course
from nextcart.intent.metrics import Predictions
from nextcart.intent.predictor import Intent
from nextcart.intent.sampling import read_sample
from nextcart.logs.batch import Sessions
from nextcart.names import Action
from nextcart.settings import intent as settings
from nextcart.sparse import offsets_of
from nextcart.storage import Location

CHOICES = {
    "Logistic regression": {"models": ["logistic"]},
    "Random forest": {"models": ["forest"]},
    "XGBoost": {"models": ["xgboost"]},
}
NETWORKS = {
    "Plain LSTM": {"models": ["lstm"]},
    "With replay": {"models": ["dqn_lstm"], "lstm": {"noise": False}},
    "With noise": {"models": ["dqn_lstm"], "lstm": {"replay": False}},
    "With both: `dqn_lstm`": {"models": ["dqn_lstm"]},
    "The blend of `full`": {"models": ["logistic", "xgboost", "dqn_lstm"]},
}


def main(logs: list[Path], runs: Path = Path("runs/accuracy/default"), networks: bool = True) -> None:
    choices = CHOICES | (NETWORKS if networks else {})
    print(f"| | {' | '.join(f'{log.name} | Mean | Seconds' for log in logs)} |\n{'|---' * (1 + 3 * len(logs))}|")
    print(f"| Buying rate | {' | '.join(f' | {prefixes_of(log)[1].mean():.3f} | ' for log in logs)} |")
    print(f"| **The default** | {' | '.join(by_command(log, runs / log.name) for log in logs)} |", flush=True)
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
        rows = {
            name: [pool.submit(alone, log, runs / log.name, chosen) for log in logs] for name, chosen in choices.items()
        }
        for name, cells in rows.items():
            print(f"| {name} | {' | '.join(cell.result() for cell in cells)} |", flush=True)
    for log in logs:
        metrics = json.loads((runs / log.name / "metrics.json").read_text())
        seconds = {name: stage["seconds"] for name, stage in metrics["stages"].items()}
        added = seconds["intent_model"] / (sum(seconds.values()) - seconds["intent_model"])
        demand = {key: value for key, value in metrics["demand"].items() if key not in ("days", "totals")}
        print(f"\n{log.name}: intent adds {added:.1%} to the other stages. Demand: {json.dumps(demand)}")


def prefixes_of(log: Path) -> tuple[pd.DataFrame, pd.Series]:
    """Their events, and by session whether an order followed."""
    events = pd.read_parquet(log / "test.parquet").sort_values("session")
    events = events[~events["session"].isin(events.query("type == 'orders'")["session"])]
    buyers = [row["session"] for row in map(json.loads, (log / "labels.jsonl").open()) if row["labels"].get("orders")]
    sessions = pd.Index(events["session"].unique())
    return events, pd.Series(sessions.isin(buyers), sessions)


def by_command(log: Path, run: Path) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        nextcart("intent", run, log / "test.parquet", "--out", out := Path(scratch, "intent.parquet"))
        probabilities, labels = pd.read_parquet(out).set_index("session")["probability"], prefixes_of(log)[1]
    seconds = json.loads((run / "metrics.json").read_text())["stages"]["intent_model"]["seconds"]
    return cells(labels, probabilities[labels.index].to_numpy(), seconds)


def alone(log: Path, run: Path, chosen: dict) -> str:
    """Trained in this process, on the sessions that the run's own intent model learnt from."""
    work, (events, labels) = Location.of(run / "work"), prefixes_of(log)
    ids, started = ItemIds(StoredTable.at(work / "ids").open()), time.process_time()
    learnt = Course(read_sample(work), settings.Intent(**chosen), seed=0, threads=1).table(len(ids))
    seconds, offsets = time.process_time() - started, offsets_of(events.groupby("session").size().to_numpy())
    actions = events["type"].map(Action.named).to_numpy(np.int8)
    sessions = Sessions(offsets, ids.numbers(pa.array(events["aid"].tolist())), np.array(events["ts"]), actions)
    with tempfile.TemporaryDirectory() as scratch:
        intent = Intent(write_learnt(learnt, Location.of(scratch)).open())
    return cells(labels, intent.probabilities(sessions.in_order()), seconds)


def cells(labels: pd.Series, probabilities: np.ndarray, seconds: float) -> str:
    scores = Predictions(labels.to_numpy(), probabilities).summary()
    return f"{scores['roc_auc']:.3f} / {scores['pr_auc']:.3f} | {scores['mean_probability']:.3f} | {seconds:.0f}"


if __name__ == "__main__":
    typer.run(main)
