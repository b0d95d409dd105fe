"""Rebuild the index under the same rankers. Takes the arguments of `nextcart refresh`."""

from nextcart.cli import main

main("refresh")
