"""Say what looks wrong in a log. Takes the arguments of `nextcart check`."""

from nextcart.cli import main

main("check")
