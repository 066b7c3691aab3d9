"""The type of a field or a state, and the checks between its values and its cells."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeAlias, Union, get_args, get_origin

from ..times import Micros, from_micros, to_micros
from . import json_text
from .hints import show, unwrap
from .shapes import shape

Convert: TypeAlias = Callable[[Any], Any]

# What a conversion raises for a value that does not fit.
UNFIT = (TypeError, OverflowError, ValueError)


@dataclass(frozen=True)
class ValueType:
    name: str
    nullable: bool
    to_cell: Convert
    from_cell: Convert | None
    """With none, a cell is its value."""

    def store(self, value: object, place: str) -> Any:
        """`place` is like "field `count`"."""
        if value is None and self.nullable:
            return None
        try:
            return self.to_cell(value)
        except UNFIT as error:
            raise _placed(error, place) from None

    def load(self, cell: object, place: str) -> Any:
        if cell is None or self.from_cell is None:
            return cell
        try:
            return self.from_cell(cell)
        except UNFIT as error:
            raise _placed(error, place) from None


@cache
def value_type(hint: Any) -> ValueType:
    unwrapped = unwrap(hint)
    core, nullable = unwrapped.core, unwrapped.nullable
    if core in SCALARS:
        name, to_cell, from_cell = SCALARS[core]
        return ValueType(name, nullable, to_cell, from_cell)
    if core in (Any, object):
        return ValueType("json", nullable, json_text.write, json_text.parse)
    if (chosen := _choices(core, nullable)) is not None:
        return chosen
    if core not in (NoneType, date, timedelta) and get_origin(core) not in (Union, UnionType):
        try:
            return json_type(core, nullable=nullable)
        except TypeError:
            pass
    raise TypeError(
        f"`{show(core)}` is no field type; use bool, int, float, str, bytes, datetime, Micros, Json, "
        "or a list, dict or dataclass of what JSON can hold"
    )


def json_type(hint: Any, *, nullable: bool = False) -> ValueType:
    read = shape(hint)

    def to_cell(value: object) -> str:
        text = json_text.write(value)
        # Otherwise the error would come to whoever reads it back, perhaps days later.
        read(json_text.parse(text))
        return text

    return ValueType("json", nullable, to_cell, lambda text: read(json_text.parse(text)))


def _choices(hint: Any, nullable: bool) -> ValueType | None:
    """A `Literal` or an `Enum` of texts, or of whole numbers, is a field of that type."""
    is_enum = hasattr(hint, "__members__")
    if not is_enum and get_origin(hint) is not Literal:
        return None
    kinds = {type(option.value if is_enum else option) for option in (hint if is_enum else get_args(hint))}
    if kinds not in ({str}, {int}):
        return None
    (name, check, _), read = SCALARS[kinds.pop()], shape(hint)

    def to_cell(value: Any) -> object:
        cell = check(value.value if is_enum and isinstance(value, hint) else value)
        read(cell)
        return cell

    return ValueType(name, nullable, to_cell, read)


def _placed(error: Exception, place: str) -> Exception:
    return next(kind for kind in UNFIT if isinstance(error, kind))(f"{place}: {error}")


def _wrong(wanted: str, value: object) -> TypeError:
    if value is None:
        return TypeError(f"it must be {wanted}, not None; declare it with `| None` to allow that")
    return TypeError(f"it must be {wanted}, not {type(value).__name__}")


def _bool(value: object) -> bool:
    if not isinstance(value, bool):
        raise _wrong("a bool", value)
    return value


def _int(value: Any) -> int:
    if type(value) is not int:
        if not hasattr(value, "__index__"):
            raise _wrong("an int", value)
        value = int(operator.index(value))
    whole: int = value
    if whole.bit_length() > 63 and whole != -(2**63):
        shown = whole if whole.bit_length() < 256 else "the number"
        raise OverflowError(f"{shown} does not fit in a signed 64-bit int")
    return whole


def _float(value: object) -> float:
    if not isinstance(value, int | float):
        raise _wrong("a float", value)
    return float(value)


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise _wrong("a str", value)
    return json_text.check_unicode(str.__str__(value))


def _bytes(value: object) -> bytes:
    if not isinstance(value, bytes | bytearray | memoryview):
        raise _wrong("bytes", value)
    return bytes(value)


def _time(value: object) -> int:
    if not isinstance(value, datetime):
        raise _wrong("a datetime", value)
    return to_micros(value)


SCALARS: dict[Any, tuple[str, Convert, Convert | None]] = {
    bool: ("bool", _bool, None),
    int: ("int", _int, None),
    float: ("float", _float, None),
    str: ("text", _text, None),
    bytes: ("bytes", _bytes, None),
    datetime: ("timestamp", _time, from_micros),
    Micros: ("timestamp", _int, None),
}

USUAL: dict[str, ValueType] = {
    usual.name: usual for usual in map(value_type, (bool, int, float, str, bytes, datetime, Any))
}
"""For a field that the plugin has not declared."""
