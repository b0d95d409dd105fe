"""A session recommender on Spark.

`train` and `Recommender` are imported on first use, so that the command line starts at once and a
process that only recommends never imports Spark.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nextcart.errors import InputError, NextcartError

if TYPE_CHECKING:
    from nextcart.model.recommender import Recommender
    from nextcart.pipeline.training import train

__all__ = ["InputError", "NextcartError", "Recommender", "train"]

_HOMES = {"Recommender": "nextcart.model.recommender", "train": "nextcart.pipeline.training"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'nextcart' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
