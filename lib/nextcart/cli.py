"""The `nextcart` command. Each command imports what it needs, so that `--help` answers at once."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from nextcart.errors import NextcartError

if TYPE_CHECKING:
    from nextcart.settings.schema import Settings

app = typer.Typer(
    help="Learn each session's next clicks, carts and orders from a shop's log.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # Its imports take longer than all the rest of `--help`.
    pretty_exceptions_enable=False,
)

Log = Annotated[str, Argument(help="Events as Parquet, CSV or JSONL: a file, a folder or a glob.")]
RunOut = Annotated[str, Option(metavar="RUN", help="The folder for the model and the run's files.")]
Preset = Annotated[str, Option(help="fast, default or full.")]
Config = Annotated[str | None, Option(metavar="FILE", help="A TOML file of settings.")]
Items = Annotated[str | None, Option(metavar="FILE", help="Each item's category, brand and price.")]
Assignments = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="One setting. Repeat it for more.")]


@app.command()
def demo(
    out: RunOut = "runs/demo", preset: Preset = "default", config: Config = None, assignments: Assignments = None
) -> None:
    """Train on a simulated shop, and print its scores and some lists."""
    settings = _settings(preset, config, assignments)
    from nextcart.demo import run_demo

    run_demo(out, settings)


@app.command()
def train(
    log: Log,
    out: RunOut,
    preset: Preset = "default",
    items: Items = None,
    config: Config = None,
    assignments: Assignments = None,
    stage: Annotated[str | None, Option(help="Run this stage alone.")] = None,
) -> None:
    """Train a model, score it on the log's newest sessions, and put it in use."""
    settings = _settings(preset, config, assignments)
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
def recommend(
    run: Annotated[str, Argument(help="The folder that train wrote.")],
    sessions: Log,
    out: Annotated[str, Option(metavar="FILE", help="The lists: a .parquet file, or a .csv file in OTTO's format.")],
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Write each session's top 20 items for clicks, carts and orders."""
    settings = _settings("default", config, assignments)
    from nextcart.pipeline.recommending import write_lists
    from nextcart.spark.session import command_session, locate

    with command_session(sessions, run, out) as spark:
        write_lists(spark, locate(spark, run), sessions, locate(spark, out), settings.input)


@app.command()
def evaluate(
    lists: Annotated[str, Argument(help="A file that recommend wrote.")],
    labels: Annotated[str, Argument(help="What came next, in OTTO's JSONL.")],
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of a table.")] = False,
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


@app.command()
def tune(
    log: Log,
    run: Annotated[str, Option("--run", metavar="RUN", help="A run folder, whose finished stages are reused.")],
    out: Annotated[str, Option(metavar="FILE", help="The TOML file to write.")],
    trials: Annotated[int, Option(min=1, help="How many settings to try for each ranker.")] = 20,
    preset: Preset = "default",
    items: Items = None,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Search for better ranker settings, and write them as a config file."""
    settings = _settings(preset, config, assignments)
    from nextcart.pipeline import tuning
    from nextcart.pipeline.run import Run
    from nextcart.settings.layers import given_layer
    from nextcart.spark.session import command_session, locate

    with command_session(log, run, out, items or "", work="boosting") as spark:
        training = Run(spark, log, locate(spark, run), settings, items)
        tuning.tune(training, trials, given_layer(config, assignments or []), locate(spark, out))


@app.command()
def jars(
    folder: Annotated[Path | None, Argument(metavar="[DIR]", help="By default, this machine's cache.")] = None,
    s3: Annotated[bool, Option("--s3", help="Also the connector for s3a://, which is 280 MB or more.")] = False,
) -> None:
    """Fetch the jars beforehand. With NEXTCART_JARS=DIR, jobs then need no network."""
    from nextcart.home import cache_folder
    from nextcart.spark.installation import Installation
    from nextcart.spark.jars import fetch_jars

    print(*fetch_jars(Installation.find(), folder.absolute() if folder else cache_folder("jars"), s3), sep="\n")


def _settings(preset: str, config: str | None, assignments: list[str] | None) -> "Settings":
    from nextcart.settings.layers import given_layer, load_settings

    return load_settings(preset, given_layer(config, assignments or []))


def main(*command: str) -> None:
    """Run the command line, after any words that a file in `jobs/` fixes."""
    try:
        app([*command, *sys.argv[1:]], prog_name="nextcart")
    except NextcartError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_status)
