"""Reading another component's state."""

from collections.abc import Iterable
from typing import Generic, TypeVar

from ..data.columns import unpack
from ..data.schema import Schema
from ..data.values import ValueType
from ..host import host

K = TypeVar("K")
V = TypeVar("V")


class Lookup(Generic[K, V]):
    """A value state of any component as of its last commit, from `Setup.lookup`."""

    def __init__(self, index: int, name: str, key: Schema, value: ValueType) -> None:
        self._index, self._place, self._key, self._value = index, f"the value in state `{name}`", key, value

    def get(self, key: K) -> V | None:
        """The value under one key."""
        return self.get_many([key])[0]

    def get_many(self, keys: Iterable[K]) -> list[V | None]:
        """The value under each key, in one call to the host."""
        rows = [self._key.cells(key) for key in keys]
        if not rows:
            return []
        values = host().lookup(self._index, self._key.pack(list(zip(*rows, strict=True)), len(rows)))
        return [self._value.load(cell, self._place) for cell in unpack(self._value.name, values)]
