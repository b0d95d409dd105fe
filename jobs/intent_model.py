"""Learn purchase intent. Takes the arguments of `nextcart train`."""

from nextcart.cli import main

main("train", "--stage", "intent_model")
