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
from nextcart.settings.layers import Layer, dotted_layer, load_settings
from nextcart.spark.jvm import training_work
from nextcart.spark.session import command_session
from nextcart.storage import Location

SESSIONS = 3000
ITEMS = 600
SMALL_SHOP = {
    "rankers.lightgbm.trees": 30,
    "rankers.xgboost.trees": 30,
    "graph.pagerank_rounds": 2,
    "graph.community_rounds": 2,
    "blend.trials": 10,
}
"""Every stage runs, for fewer rounds than a real log deserves."""
EXAMPLES = 3
SHOWN = 10


def run_demo(out: str, preset: str, given: Layer) -> None:
    settings = load_settings(preset, dotted_layer(SMALL_SHOP), given)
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
        if lists.purchase_probability is not None:
            stdout.print(f"  {lists.purchase_probability:.0%} likely to order")
    stdout.print(f"\nThe model is in {out}, and its report in {out}/report.html.")
