"""Timestamps, which the host counts in microseconds since 1970."""

from datetime import UTC, datetime, timedelta
from typing import NewType

from .host import host

Micros = NewType("Micros", int)
"""A `timestamp` as a number. Unlike `datetime`, it reaches beyond the years 1 to 9999."""

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)


def to_micros(time: datetime) -> Micros:
    """The exact microseconds since 1970 of a time that has a zone."""
    if time.utcoffset() is None:
        raise ValueError("the datetime has no time zone; give it one, such as `tzinfo=UTC`")
    return Micros((time - EPOCH) // MICROSECOND)


def from_micros(micros: int) -> datetime:
    """The time in UTC."""
    try:
        return EPOCH + MICROSECOND * micros
    except OverflowError:
        raise OverflowError(f"{micros} µs is outside a datetime's years, 1 to 9999; use `Micros`") from None


def nearest_datetime(micros: int) -> datetime:
    """For bounds, which the host may put at either end of time."""
    try:
        return from_micros(micros)
    except OverflowError:
        return datetime.max.replace(tzinfo=UTC) if micros > 0 else datetime.min.replace(tzinfo=UTC)


def to_millis(duration: timedelta | float, most: int) -> int:
    return in_units(duration, timedelta(milliseconds=1), most)


def in_units(duration: timedelta | float, unit: timedelta, most: int) -> int:
    """Rounds up. A number is seconds."""
    if not isinstance(duration, timedelta):
        duration = timedelta(seconds=min(duration, timedelta.max.days * 86_400))
    if duration < timedelta(0):
        raise ValueError("a duration cannot be negative")
    return min(-(-duration // unit), most)


def now() -> datetime:
    """The time of day in UTC, on the topology's clock."""
    return from_micros(host().now())
