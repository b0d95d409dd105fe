"""Build graph features with GraphFrames. Takes the arguments of `nextcart train`."""

from nextcart.cli import main

main("train", "--stage", "graph")
