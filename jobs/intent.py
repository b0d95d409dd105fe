"""Write each session's probability of an order. Takes the arguments of `nextcart intent`."""

from nextcart.cli import main

main("intent")
