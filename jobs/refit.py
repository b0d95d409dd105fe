"""Build the index again on the whole log. Takes the arguments of `nextcart train`."""

from nextcart.cli import main

main("train", "--stage", "refit")
