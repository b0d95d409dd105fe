"""Fit and backtest the demand forecast. Takes the arguments of `nextcart train`."""

from nextcart.cli import main

main("train", "--stage", "demand_model")
