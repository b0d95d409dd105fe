"""Weigh the rankers, and write metrics.json. Takes the arguments of `nextcart train`."""

from nextcart.cli import main

main("train", "--stage", "blend")
