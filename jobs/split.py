"""Choose the cut-off, and cut the hold-out into prefixes. Takes the arguments of `nextcart train`."""

from nextcart.cli import main

main("train", "--stage", "split")
