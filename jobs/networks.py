"""Train GraphSAGE and GRU4Rec. Takes the arguments of `nextcart train`."""

from nextcart.cli import main

main("train", "--stage", "networks")
