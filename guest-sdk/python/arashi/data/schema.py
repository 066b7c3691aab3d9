"""The fields that a type hint stands for."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import repeat
from types import NoneType
from typing import Any

from .. import wire
from ..errors import Misuse
from .columns import pack, unpack
from .hints import KeyMark, Member, is_record, members, show, unwrap
from .values import ValueType, value_type


class Schema:
    """A dataclass or a `NamedTuple` has its own fields. `None` has none, and any other type has one, called `value`."""

    def __init__(self, hint: Any) -> None:
        unwrapped = unwrap(hint)
        self.record: Any = unwrapped.core if is_record(unwrapped.core) and not unwrapped.nullable else None
        if self.record is not None:
            self.members = members(self.record)
        elif unwrapped.core is NoneType:
            self.members = []
        else:
            self.members = [Member("value", "value", hint, KeyMark in unwrapped.marks, None)]
        self.types = [self._type_of(member) for member in self.members]
        self.fields = [wire.Field(m.name, t.name, t.nullable) for m, t in zip(self.members, self.types, strict=True)]
        self.places = [f"field `{field.name}`" for field in self.fields]
        self.key = [index for index, member in enumerate(self.members) if member.is_key]
        self.build = self._builder()
        """Makes a tuple from its cells."""

    def cells(self, value: Any) -> list[Any]:
        """The opposite of `build`."""
        if self.record is None:
            return [it.store(value, place) for it, place in zip(self.types, self.places, strict=True)]
        if not isinstance(value, self.record):
            raise TypeError(f"expected a {self.record.__name__}, not {type(value).__name__}")
        parts = zip(self.members, self.types, self.places, strict=True)
        return [it.store(getattr(value, member.attribute), place) for member, it, place in parts]

    def pack(self, columns: Sequence[Sequence[Any]], rows: int) -> wire.Batch:
        parts = zip(self.fields, columns, strict=True)
        return wire.Batch(rows, [pack(field.type, cells, nullable=field.nullable) for field, cells in parts])

    def check_reads(self, given: Sequence[wire.Field]) -> None:
        """For what no topology's check has seen."""
        if len(given) != len(self.fields):
            raise Misuse(f"it gets {spell(given)}, but the plugin reads that as {spell(self.fields)}")
        for field, wanted in zip(given, self.fields, strict=True):
            if field.type != wanted.type:
                raise Misuse(f"the field `{field.name}` is {field.type}, but the plugin reads it as {wanted.type}")
            if field.nullable and not wanted.nullable:
                raise Misuse(f"the field `{field.name}` may be null, so the plugin must read it with `| None`")

    def _type_of(self, member: Member) -> ValueType:
        try:
            return value_type(member.hint)
        except TypeError as error:
            owner = "" if self.record is None else f"`{show(self.record)}.{member.attribute}`: "
            raise TypeError(f"{owner}{error}") from None

    def _builder(self) -> Callable[..., Any]:
        make = self._constructor()
        loads = [(index, it.load, self.places[index]) for index, it in enumerate(self.types) if it.from_cell]

        def build(*given: Any) -> Any:
            cells = list(given)
            for index, load, place in loads:
                cells[index] = load(cells[index], place)
            return make(*cells)

        return build if loads else make

    def _constructor(self) -> Callable[..., Any]:
        record, attributes = self.record, [member.attribute for member in self.members]
        if record is None:
            return lambda value=None: value
        if dataclasses.is_dataclass(record) and any(field.kw_only for field in dataclasses.fields(record)):
            return lambda *values: self.record(**dict(zip(attributes, values, strict=True)))
        constructor: Callable[..., Any] = self.record
        return constructor


schema_of: Callable[[Any], Schema] = cache(Schema)


def rows_of(fields: Sequence[wire.Field], batch: wire.Batch) -> Iterable[tuple[Any, ...]]:
    """Each row's cells."""
    if not fields:
        return repeat((), batch.rows)
    return zip(*[unpack(field.type, column) for field, column in zip(fields, batch.columns, strict=True)], strict=False)


def spell(fields: Sequence[wire.Field]) -> str:
    return f"({', '.join(f'{field.name}: {field.type}' for field in fields)})"
