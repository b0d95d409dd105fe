"""Learn item vectors, clusters and similar sessions. Takes the arguments of `nextcart train`."""

from nextcart.cli import main

main("train", "--stage", "sources")
