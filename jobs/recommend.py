"""Write the lists of a log of sessions. Takes the arguments of `nextcart recommend`."""

from nextcart.cli import main

main("recommend")
