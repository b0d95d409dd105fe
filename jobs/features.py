"""Write the rankers' feature table. Takes the arguments of `nextcart train`."""

from nextcart.cli import main

main("train", "--stage", "features")
