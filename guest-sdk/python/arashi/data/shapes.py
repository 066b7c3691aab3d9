"""Turns parsed JSON into the type that a hint names. Errors give a path and never a value, which may be a secret."""

import re
from base64 import b64decode
from collections import abc, deque
from collections.abc import Callable
from datetime import date, datetime, timedelta
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeAlias, Union, get_args, get_origin, get_type_hints, is_typeddict

from ..times import Micros
from .hints import is_record, members, show, unwrap

Shape: TypeAlias = Callable[[Any], Any]

WORDS: dict[type, str] = {
    NoneType: "null",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    list: "a list",
    dict: "an object",
}
COLLECTIONS: dict[Any, Shape] = {it: it for it in (list, set, frozenset, deque, tuple)} | {abc.Sequence: list}
UNITS = {"ms": "milliseconds", "s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
DURATION = re.compile(r"(\d+(?:\.\d+)?) ?(ms|s|m|h|d)")


class Mismatch(ValueError):
    """`problem` has `{}` where the path goes."""

    def __init__(self, problem: str, step: str = "") -> None:
        self.problem, self.path = problem, step

    def __str__(self) -> str:
        return self.problem.replace("{}", f"key `{self.path.removeprefix('.')}`" if self.path else "it", 1)


@cache
def shape(hint: Any, *, is_config: bool = False) -> Shape:
    """In config, an unknown key is refused, and keys are spelt with hyphens."""
    unwrapped = unwrap(hint)
    read = _core(unwrapped.core, is_config)
    return (lambda value: None if value is None else read(value)) if unwrapped.nullable else read


def _core(hint: Any, is_config: bool) -> Shape:
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if hint in (Any, object):
        return lambda value: value
    if hint in (NoneType, bool, int, str):
        return lambda value: _expect(hint, value)
    if hint in SCALARS:
        return SCALARS[hint]
    if origin is Literal:
        return _choice([(option, option) for option in arguments])
    if isinstance(hint, type) and issubclass(hint, Enum):
        return _choice([(option.value, option) for option in hint])
    if is_record(hint):
        return lambda value: _record(hint, value, is_config)
    if is_typeddict(hint):
        return lambda value: _typed_dict(hint, value, is_config)
    parts = [_later(argument, is_config) for argument in arguments if argument is not ...]
    if origin in (Union, UnionType):
        return lambda value: _first_fit(parts, value)
    if origin is tuple and arguments and ... not in arguments:
        return lambda value: tuple(_row(parts, value))
    if origin in COLLECTIONS:
        collect, item = COLLECTIONS[origin], parts[0] if parts else shape(Any)
        return lambda value: collect(_row([item] * len(_expect(list, value)), value))
    if origin in (dict, abc.Mapping):
        key, item = _dict_key(arguments[0] if arguments else str), parts[1] if parts else shape(Any)
        return lambda value: {_at(k, key, k): _at(k, item, v) for k, v in _expect(dict, value).items()}
    raise TypeError(f"JSON cannot be read as `{show(hint)}`")


def _later(hint: Any, is_config: bool) -> Shape:
    """An alias may contain itself, so it is followed only as far as a value goes."""
    if type(hint).__name__ == "TypeAliasType":
        return lambda value: shape(hint, is_config=is_config)(value)  # noqa: PLW0108
    return shape(hint, is_config=is_config)


def _expect(wanted: type, value: Any) -> Any:
    if type(value) is not wanted:
        raise Mismatch(f"{{}} must be {WORDS[wanted]}, not {WORDS[type(value)]}")
    return value


def _at(step: str | int, read: Shape, value: Any) -> Any:
    try:
        return read(value)
    except Mismatch as mismatch:
        mismatch.path = (f"[{step}]" if isinstance(step, int) else f".{step}") + mismatch.path
        raise


def _parsed(wanted: str, parse: Shape) -> Shape:
    def read(value: Any) -> Any:
        try:
            return parse(value)
        except (TypeError, ValueError, OverflowError):
            raise Mismatch(f"{{}} must be {wanted}") from None

    return read


def _duration(value: Any) -> timedelta:
    if not isinstance(value, str):
        return timedelta(seconds=SCALARS[float](value))
    if not (found := DURATION.fullmatch(value)):
        raise ValueError
    return timedelta(**{UNITS[found[2]]: float(found[1])})


SCALARS: dict[Any, Shape] = {
    float: _parsed("a number", lambda value: float(value) if type(value) is int else _expect(float, value)),
    Micros: lambda value: _expect(int, value),
    bytes: _parsed("text in base64", lambda value: b64decode(value, validate=True)),
    datetime: _parsed("a time such as 2030-01-31T12:00:00Z", datetime.fromisoformat),
    date: _parsed("a date such as 2030-01-31", date.fromisoformat),
    timedelta: _parsed("a duration such as 500ms, 10s, 5m, 1h or 7d", _duration),
}


def _choice(options: list[tuple[object, object]]) -> Shape:
    def read(value: Any) -> Any:
        for written, option in options:
            if type(written) is type(value) and written == value:
                return option
        raise Mismatch("{} must be one of " + ", ".join(f"`{written}`" for written, _ in options))

    return read


def _first_fit(options: list[Shape], value: Any) -> Any:
    for read in options:
        try:
            return read(value)
        except Mismatch:
            continue
    raise Mismatch(f"{{}} is {WORDS[type(value)]} that fits none of its types")


def _row(items: list[Shape], value: Any) -> list[Any]:
    if len(_expect(list, value)) != len(items):
        raise Mismatch(f"{{}} must have {len(items)} items, not {len(value)}")
    return [_at(index, items[index], item) for index, item in enumerate(value)]


def _dict_key(hint: Any) -> Shape:
    """JSON makes text of every key."""
    core = unwrap(hint).core
    return _parsed(WORDS[core], core) if core in (int, float) else shape(hint)


def _record(record: Any, value: Any, is_config: bool) -> Any:
    found = members(record)
    if isinstance(value, list) and issubclass(record, tuple):
        return record(*_row([shape(member.hint, is_config=is_config) for member in found], value))
    names = [it.name.replace("_", "-") if is_config and it.name == it.attribute else it.name for it in found]
    _check_keys(names, value, is_config)
    given = {}
    for name, member in zip(names, found, strict=True):
        if name in value:
            given[member.attribute] = _at(name, shape(member.hint, is_config=is_config), value[name])
        elif member.default is None:
            if not unwrap(member.hint).nullable:
                raise Mismatch("{} is missing", f".{name}")
            given[member.attribute] = None
    return record(**given)


_hints_of = cache(get_type_hints)


def _typed_dict(hint: Any, value: Any, is_config: bool) -> Any:
    hints = _hints_of(hint)
    _check_keys(list(hints), value, is_config)
    if missing := hint.__required_keys__ - value.keys():
        raise Mismatch("{} is missing", f".{min(missing)}")
    return {name: _at(name, shape(hints.get(name, Any), is_config=is_config), item) for name, item in value.items()}


def _check_keys(names: list[str], value: Any, is_config: bool) -> None:
    """A misspelt key is also a missing one, and its spelling is the more useful news."""
    _expect(dict, value)
    for key in value if is_config else ():
        if key not in names:
            known = f"the keys are `{'`, `'.join(names)}`" if names else "this export takes no config"
            raise Mismatch(f"unknown {{}}; {known}", f".{key}")
