"""Check the model, put it in use, and log it to MLflow. Takes the arguments of `nextcart train`."""

from nextcart.cli import main

main("train", "--stage", "publish")
