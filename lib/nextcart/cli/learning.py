"""The commands that read a log and make models."""

import json
from typing import Annotated

import typer
from typer import Option

from nextcart.cli.options import (
    AsJson,
    Assignments,
    Config,
    Items,
    Log,
    Preset,
    RunIn,
    RunOut,
    Since,
    Until,
    given,
    settings_of,
)

app = typer.Typer()


@app.command()
def demo(
    out: RunOut = "runs/demo", preset: Preset = "default", config: Config = None, assignments: Assignments = None
) -> None:
    """Train on a simulated shop, and print its scores and some lists."""
    from nextcart.demo import run_demo

    run_demo(out, preset, given(config, assignments))


@app.command()
def check(
    log: Log,
    as_json: AsJson = False,
    since: Since = None,
    until: Until = None,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Say what was understood of a log, and what looks wrong."""
    settings = settings_of("default", config, assignments, since=since, until=until)
    from nextcart.logs.source import LogSource
    from nextcart.pipeline import ingesting
    from nextcart.results import print_check
    from nextcart.spark.session import command_session

    with command_session(log) as spark:
        found = ingesting.check(LogSource(spark, log, settings.window), settings.input)
    if as_json:
        print(json.dumps(found))
    else:
        print_check(found)


@app.command()
def train(
    log: Log,
    out: RunOut,
    preset: Preset = "default",
    items: Items = None,
    since: Since = None,
    until: Until = None,
    config: Config = None,
    assignments: Assignments = None,
    stage: Annotated[str | None, Option(help="Run this stage alone.")] = None,
) -> None:
    """Train a model, score it on the log's newest sessions, and put it in use."""
    settings = settings_of(preset, config, assignments, since=since, until=until)
    from nextcart.pipeline.run import Run
    from nextcart.pipeline.training import run_stages
    from nextcart.results import print_recall
    from nextcart.spark.jvm import training_work
    from nextcart.spark.session import command_session, locate

    with command_session(log, out, items or "", work=training_work(settings)) as spark:
        metrics = run_stages(Run(spark, log, locate(spark, out), settings, items), only=stage)
    if stage in (None, "blend"):
        print_recall(metrics["recall"])


@app.command()
def refresh(
    run: RunIn,
    log: Log,
    items: Items = None,
    since: Since = None,
    until: Until = None,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Rebuild the index under the same rankers. LOG is the whole window, old days included."""
    layer = given(config, assignments, since=since, until=until)
    from nextcart.pipeline import refreshing
    from nextcart.pipeline.run import Run
    from nextcart.spark.session import command_session, locate

    with command_session(log, run, items or "", work="training") as spark:
        folder = locate(spark, run)
        print(refreshing.refresh(Run(spark, log, folder, refreshing.refresh_settings(folder, layer), items))["model"])


@app.command()
def rollback(
    run: RunIn, to: Annotated[str | None, Option(metavar="VERSION", help="Any model that the run keeps.")] = None
) -> None:
    """Go back to the model that was in use before."""
    from nextcart.model.folder import StoredModel
    from nextcart.model.versions import roll_back
    from nextcart.storage import Location

    print("{1} is in use, in place of {0}.".format(*roll_back(Location.of(run), to, StoredModel.at)))


@app.command()
def tune(
    log: Log,
    run: Annotated[str, Option("--run", metavar="RUN", help="A run folder, whose finished stages are reused.")],
    out: Annotated[str, Option(metavar="FILE", help="The TOML file to write.")],
    trials: Annotated[int, Option(min=1, help="How many settings to try for each ranker.")] = 20,
    preset: Preset = "default",
    items: Items = None,
    since: Since = None,
    until: Until = None,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Search for better ranker settings, and write them as a config file."""
    settings = settings_of(preset, config, assignments, since=since, until=until)
    from nextcart.pipeline import tuning
    from nextcart.pipeline.run import Run
    from nextcart.spark.session import command_session, locate

    with command_session(log, run, out, items or "", work="boosting") as spark:
        training = Run(spark, log, locate(spark, run), settings, items)
        tuning.tune(training, trials, given(config, assignments), locate(spark, out))
