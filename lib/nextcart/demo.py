"""A simulated shop, end to end."""

from tempfile import TemporaryDirectory

import pyarrow.compute as pc
import pyarrow.parquet as pq

from nextcart.logs.simulate import simulate_shop
from nextcart.model.recommender import Recommender
from nextcart.names import Action
from nextcart.pipeline.run import Run
from nextcart.pipeline.training import run_stages
from nextcart.results import print_recall, stdout
from nextcart.settings.schema import Settings
from nextcart.spark.jvm import training_work
from nextcart.spark.session import command_session
from nextcart.storage import Location

SESSIONS = 3000
ITEMS = 600
EXAMPLES = 3
SHOWN = 10


def run_demo(out: str, settings: Settings) -> None:
    with TemporaryDirectory() as scratch:
        pq.write_table(simulate_shop(SESSIONS, ITEMS), log := f"{scratch}/shop.parquet")
        with command_session(log, out, work=training_work(settings)) as spark:
            metrics = run_stages(Run(spark, log, Location.of(out), settings))
    stdout.print("\nThe shop is simulated: these scores show that the jobs work, and say nothing about accuracy.")
    print_recall(metrics["recall"])

    model, shoppers = Recommender.load(out), simulate_shop(EXAMPLES, ITEMS, seed=1)
    for session in range(EXAMPLES):
        events = shoppers.filter(pc.field("session") == session)[:4].to_pylist()
        lists = model.recommend(events)
        stdout.print("\nAfter " + ", ".join(f"{Action.named(event['type']).word} {event['aid']}" for event in events))
        for action in Action:
            stdout.print(f"  {action.plural:<7}", *getattr(lists, action.plural)[:SHOWN], "...")
    stdout.print(f"\nThe model is in {out}.")
