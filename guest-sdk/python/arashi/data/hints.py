"""Reads type hints, and the classes that are made of them."""

import dataclasses
import typing
from collections.abc import Callable
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, TypeAlias, TypeVar, Union, get_args, get_origin, get_type_hints

from ..times import Micros

T = TypeVar("T")


class KeyMark:
    pass


Key: TypeAlias = Annotated[T, KeyMark]
"""Marks an input field that state is keyed by, as in `word: Key[str]`."""

Json: TypeAlias = Any
"""A `json` field of any shape, as `json.loads` gives it."""


@dataclasses.dataclass(frozen=True)
class Name:
    """A field's name outside Python, as in `user_id: Annotated[int, Name("user-id")]`."""

    name: str


@dataclasses.dataclass(frozen=True)
class Hint:
    """A hint without its aliases and marks, and without `| None`."""

    core: Any
    nullable: bool
    marks: tuple[object, ...]


@dataclasses.dataclass(frozen=True)
class Member:
    attribute: str
    name: str
    hint: Any
    is_key: bool
    default: Callable[[], object] | None


def unwrap(hint: Any) -> Hint:
    nullable, marks = False, list[object]()
    while True:
        origin, arguments = get_origin(hint), get_args(hint)
        if origin is Annotated:
            hint, *more = arguments
            marks += more
        elif origin in (Union, UnionType) and NoneType in arguments:
            others = tuple(argument for argument in arguments if argument is not NoneType)
            hint, nullable = typing.cast(Any, Union)[others], True
        elif isinstance(hint, typing.NewType) and hint is not Micros:
            hint = hint.__supertype__
        elif type(hint).__name__ == "TypeAliasType":
            hint = hint.__value__
        else:
            return Hint(NoneType if hint is None else hint, nullable, tuple(marks))


def is_record(hint: Any) -> bool:
    """Whether it is a dataclass or a `NamedTuple`."""
    if not isinstance(hint, type):
        return False
    return dataclasses.is_dataclass(hint) or (issubclass(hint, tuple) and hasattr(hint, "_fields"))


@cache
def members(record: Any) -> list[Member]:
    """What the constructor of a dataclass or a `NamedTuple` takes."""
    hints = get_type_hints(record, include_extras=True)
    if dataclasses.is_dataclass(record):
        defaults = {field.name: _default(field) for field in dataclasses.fields(record) if field.init}
    else:
        given = record._field_defaults
        defaults = {name: _constant(given[name]) if name in given else None for name in record._fields}
    found = []
    for attribute, default in defaults.items():
        if attribute not in hints:
            raise TypeError(f"`{record.__name__}.{attribute}` has no type hint")
        marks = unwrap(hints[attribute]).marks
        name = next((mark.name for mark in marks if isinstance(mark, Name)), attribute)
        found.append(Member(attribute, name, hints[attribute], KeyMark in marks, default))
    return found


def arguments_of(base: type, child: type) -> tuple[Any, ...]:
    """The type arguments that `child` gives to its generic ancestor. One that it leaves open is a `TypeVar`."""
    for parent in vars(child).get("__orig_bases__", child.__bases__):
        origin = get_origin(parent) or parent
        if isinstance(origin, type) and issubclass(origin, base):
            parameters = getattr(origin, "__parameters__", ())
            given = dict(zip(parameters, get_args(parent), strict=False))
            inherited = parameters if origin is base else arguments_of(base, origin)
            return tuple(given.get(it, it) if isinstance(it, TypeVar) else it for it in inherited)
    raise TypeError(f"`{child.__name__}` does not extend `{base.__name__}`")


def show(hint: Any) -> str:
    return hint.__name__ if isinstance(hint, type) else str(hint)


def _default(field: "dataclasses.Field[object]") -> Callable[[], object] | None:
    if field.default_factory is not dataclasses.MISSING:
        return field.default_factory
    return None if field.default is dataclasses.MISSING else _constant(field.default)


def _constant(value: object) -> Callable[[], object]:
    return lambda: value
