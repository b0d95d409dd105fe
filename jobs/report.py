"""Write report.html. Takes the arguments of `nextcart train`."""

from nextcart.cli import main

main("train", "--stage", "report")
