"""The settings that say how a log is read."""

from pydantic import Field

from nextcart.names import MINUTE
from nextcart.settings.values import Bound, Duration, Section, Words


class Columns(Section):
    session: str | None = None
    """The column of session ids, if its name is not a usual one."""
    user: str | None = None
    """The column of user ids. A log that has users and no sessions is cut at `input.session_gap`."""
    item: str | None = None
    """The column of item ids."""
    time: str | None = None
    """The column of event times."""
    action: str | None = None
    """The column of actions. In a log with none, every event is a click."""
    category: str | None = None
    """The column of categories, in the log or in the `--items` file."""
    brand: str | None = None
    """The column of brands."""
    price: str | None = None
    """The column of prices."""


class ActionWords(Section):
    click: Words = []
    """The log's own words for a click, beside the usual ones."""
    cart: Words = []
    """Its words for adding to the cart."""
    order: Words = []
    """Its words for an order."""


class Input(Section):
    columns: Columns = Columns()
    actions: ActionWords = ActionWords()
    header: Words | None = None
    """The column names, for a CSV file with no header."""
    time_format: str | None = None
    """`s`, `ms`, `us`, `ns`, `spreadsheet` (days since 1899), or a Spark pattern such as `dd/MM/yyyy HH:mm`."""
    max_unreadable: float = Field(default=0.01, ge=0, le=1)
    """The share of unreadable rows above which the run stops."""
    session_gap: Duration = 30 * MINUTE
    """A longer pause ends a session: in a log of users, and when demand looks for sessions that are still open."""
    bot_events: int = Field(default=1000, ge=2)
    """A session with more events is taken for a bot's, and is not learnt from."""


class Window(Section):
    since: Bound | None = None
    """The first moment that is read: a date, a time, or a duration such as `28d` before the window's end."""
    until: Bound | None = None
    """The first moment that is not: a date, a time, or a duration before the end of the log's last day."""
