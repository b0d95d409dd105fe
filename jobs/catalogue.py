"""Index the items' categories, brands and prices. Takes the arguments of `nextcart train`."""

from nextcart.cli import main

main("train", "--stage", "catalogue")
