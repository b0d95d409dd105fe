"""Read the log into the session table. Takes the arguments of `nextcart train`."""

from nextcart.cli import main

main("train", "--stage", "ingest")
