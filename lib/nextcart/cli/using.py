"""The commands that use a trained model."""

import json
import time
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from nextcart.cli.options import AsJson, Assignments, Config, FileOut, Log, RunIn, Since, Until, settings_of

app = typer.Typer()


@app.command()
def recommend(
    run: RunIn,
    sessions: Log,
    out: FileOut,
    since: Since = None,
    until: Until = None,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Write each session's top 20 items for clicks, carts and orders."""
    settings = settings_of("default", config, assignments, since=since, until=until)
    from nextcart.model.folder import StoredModel
    from nextcart.pipeline.recommending import write_lists
    from nextcart.spark.session import command_session, locate

    with command_session(sessions, run, out) as spark:
        write_lists(spark, StoredModel.in_use(locate(spark, run)), sessions, locate(spark, out), settings)


@app.command()
def intent(
    run: RunIn,
    sessions: Log,
    out: FileOut,
    since: Since = None,
    until: Until = None,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Write each session's probability of going on to an order."""
    settings = settings_of("default", config, assignments, since=since, until=until)
    from nextcart.model.folder import StoredModel
    from nextcart.pipeline.recommending import write_intent
    from nextcart.spark.session import command_session, locate

    with command_session(sessions, run, out) as spark:
        write_intent(spark, StoredModel.in_use(locate(spark, run)), sessions, locate(spark, out), settings)


@app.command()
def demand(
    run: RunIn, out: FileOut, days: Annotated[int, Option(min=1, max=366, help="How many, from the log's end.")] = 7
) -> None:
    """Write each item's expected orders, with a 90% interval."""
    from nextcart.model.exports import write_demand
    from nextcart.model.folder import StoredModel
    from nextcart.progress import stage_line
    from nextcart.storage import Location

    started, facts = time.perf_counter(), write_demand(StoredModel.in_use(Location.of(run)), days, Location.of(out))
    stage_line("demand", time.perf_counter() - started, facts | {"file": out})


@app.command()
def similar(run: RunIn, out: FileOut, config: Config = None, assignments: Assignments = None) -> None:
    """Write every item's nearest items."""
    rules = settings_of("default", config, assignments).rules
    from nextcart.model.exports import write_similar
    from nextcart.model.folder import StoredModel
    from nextcart.model.policy import Policy
    from nextcart.progress import stage_line
    from nextcart.storage import Location

    started, model = time.perf_counter(), StoredModel.in_use(Location.of(run))
    facts = write_similar(model, Policy.of(model.recipe, rules), Location.of(out))
    stage_line("similar", time.perf_counter() - started, facts | {"file": out})


@app.command()
def serve(
    run: RunIn,
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
    host: Annotated[str, Option(help="The address to listen on. The server asks no one for a password.")] = "127.0.0.1",
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Answer over HTTP, always with the model that is in use."""
    rules = settings_of("default", config, assignments).rules
    from nextcart.serving.server import serve_forever
    from nextcart.storage import Location

    serve_forever(Location.of(run), rules, host, port)


@app.command()
def evaluate(
    lists: Annotated[str, Argument(help="A file that recommend wrote.")],
    labels: Annotated[str, Argument(help="What came next, in OTTO's JSONL.")],
    as_json: AsJson = False,
) -> None:
    """Score lists by OTTO's rules."""
    from nextcart.evaluation.labels import evaluate
    from nextcart.results import print_recall
    from nextcart.storage import Location

    scores = evaluate(Location.of(lists), Location.of(labels))
    if as_json:
        print(json.dumps(scores))
    else:
        print_recall({Path(lists).name: scores})
