"""The commands that prepare a machine."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

app = typer.Typer()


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


@app.command()
def doctor() -> None:
    """Check Python, Java, the jars and memory, and say how to mend each."""
    from nextcart.doctor import examine

    raise typer.Exit(0 if examine() else 1)
