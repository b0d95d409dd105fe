"""The kinds of value that settings take."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer

from nextcart.names import DAY, HOUR, MINUTE, SECOND, ActionWord
from nextcart.storage import without_password

UNITS = {"d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND}
DURATION = r"(\d+(?:\.\d+)?) ?([dhms])"


def _milliseconds(duration: Any) -> int:
    match = re.fullmatch(DURATION, str(duration).strip().lower())
    if not match or not float(match[1]):
        raise ValueError("write a duration such as 30s, 10m, 12h or 7d")
    return round(float(match[1]) * UNITS[match[2]])


def _spelled(milliseconds: int) -> str:
    whole = (f"{milliseconds // size}{unit}" for unit, size in UNITS.items() if milliseconds % size == 0)
    return next(whole, f"{milliseconds / SECOND}s")


def _bound(value: Any) -> str:
    bound_of(text := str(value).strip(), end=0)
    return text


def is_relative(bound: str | None) -> bool:
    return bool(bound and re.fullmatch(DURATION, bound.lower()))


def bound_of(bound: str, end: int) -> int:
    """A window's edge in milliseconds. A duration counts back from `end`."""
    if is_relative(bound):
        return end - _milliseconds(bound)
    if re.fullmatch(r"\d{10}(\d{3})?", bound):
        return int(bound.ljust(13, "0"))
    try:
        return round(_zoned(datetime.fromisoformat(bound.removesuffix(" UTC"))).timestamp() * SECOND)
    except ValueError:
        raise ValueError("write a date such as 2024-05-31, a time such as 2024-05-31T08:00Z, or 28d") from None


def _zoned(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _listed(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple | set) else [value]


def _weighted(actions: Any) -> Any:
    return actions if isinstance(actions, dict) else dict.fromkeys(map(str, _listed(actions)), 1.0)


Duration = Annotated[int, BeforeValidator(_milliseconds), PlainSerializer(_spelled)]
Moment = Annotated[datetime, AfterValidator(_zoned)]
Bound = Annotated[str, BeforeValidator(_bound)]
Words = Annotated[list[str], BeforeValidator(_listed)]
Url = Annotated[str, AfterValidator(without_password)]
Share = Annotated[float, Field(gt=0, le=1)]
Vote = Annotated[float, Field(ge=0, le=1000)]
ActionWeights = Annotated[
    dict[ActionWord, Annotated[float, Field(gt=0, le=100)]], BeforeValidator(_weighted), Field(min_length=1)
]
ViewName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")]
EVERY_ACTION: ActionWeights = {"click": 1.0, "cart": 1.0, "order": 1.0}


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
    )
