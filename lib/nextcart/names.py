"""The words that every part shares: actions, columns and units."""

from enum import IntEnum
from typing import Literal, cast

ActionWord = Literal["click", "cart", "order"]


class Action(IntEnum):
    """What a shopper did to an item. Each is also a target: a list that the model predicts."""

    CLICK = 0
    CART = 1
    ORDER = 2

    @classmethod
    def named(cls, plural: str) -> "Action":
        return cls[plural.removesuffix("s").upper()]

    @property
    def word(self) -> ActionWord:
        """The action's name in settings."""
        return cast(ActionWord, self.name.lower())

    @property
    def plural(self) -> str:
        """The action's name in lists, labels and metrics."""
        return f"{self.word}s"


LIST_LENGTH = 20
LENGTH_GROUPS = {1: "1", 2: "2", 3: "3 to 4", 5: "5 to 9", 10: "10 or more"}
"""For reporting by the number of events so far: each group's least, and its name."""
COMBINED = "combined"
"""The list that weighs the three actions together."""

# An event.
SESSION = "session"
USER = "user"
ITEM = "item"
TIME = "time"
ACTION = "action"

# What a log or a file of items may say about an item.
CATEGORY = "category"
BRAND = "brand"
PRICE = "price"
DESCRIPTION = (CATEGORY, BRAND, PRICE)

# A row of the session table: its events as arrays, oldest first.
ITEMS = "items"
TIMES = "times"
ACTIONS = "actions"

# An item's id as the shop writes it. Past ingest, ITEM is its number in the dictionary.
ITEM_ID = "id"

# Times are milliseconds since 1970, UTC.
SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
LATEST = 7_258_118_400_000  # The year 2200. Anything later is not a time.
