"""The `nextcart` command. Each command imports what it needs, so that `--help` answers at once."""

import sys

import typer

from nextcart.cli import learning, machine, using
from nextcart.errors import NextcartError

app = typer.Typer(
    help="Learn each session's next clicks, carts and orders from a shop's log.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # Its imports take longer than all the rest of `--help`.
    pretty_exceptions_enable=False,
)
for commands in (learning.app, using.app, machine.app):
    app.add_typer(commands)


def main(*command: str) -> None:
    """Run the command line, after any words that a file in `jobs/` fixes."""
    try:
        app([*command, *sys.argv[1:]], prog_name="nextcart")
    except NextcartError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_status)
