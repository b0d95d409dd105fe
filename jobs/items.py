"""Count item statistics on the history. Takes the arguments of `nextcart train`."""

from nextcart.cli import main

main("train", "--stage", "items")
