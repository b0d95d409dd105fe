"""Search for better ranker settings. Takes the arguments of `nextcart tune`."""

from nextcart.cli import main

main("tune")
