"""Every stage of training. Takes the arguments of `nextcart train`."""

from nextcart.cli import main

main("train")
