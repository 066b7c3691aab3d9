"""One value for each key. A call brings those of its keys along, so a read is an index into a list."""

from typing import Any, Generic, TypeVar, overload

from .. import wire
from ..data.columns import pack, unpack
from ..data.values import UNFIT, ValueType
from ..errors import Fatal
from ..transaction import NONE, Cursor

V = TypeVar("V")
D = TypeVar("D")


class ValueState(Generic[V]):
    """The current key's value, from `Setup.value`. It holds a copy: to change a list in it, `set` the list again."""

    def __init__(self, index: int, name: str, of: ValueType, cursor: Cursor) -> None:
        self._index, self._place, self._type, self._cursor = index, f"state `{name}`", of, cursor
        self._cells: list[Any] = []
        self._written: dict[int, None] = {}
        # The last item that wrote. It has only one key, so undoing it takes only what that key had before.
        self._writer, self._before, self._was_written = NONE, None, False

    @overload
    def get(self) -> V | None: ...
    @overload
    def get(self, default: D) -> V | D: ...
    def get(self, default: object = None) -> object:
        """The value, or `default` if there is none."""
        key = self._cursor.key()
        cell = self._cells[key]
        if cell is None:
            return default
        return cell if self._type.from_cell is None else load_stored(self._type, cell, self._place)

    def set(self, value: V | None) -> None:
        """Replaces the value. `None` removes it."""
        cursor = self._cursor
        key, cell = cursor.key(), None if value is None else self._type.store(value, self._place)
        if self._writer != cursor.item:
            self._writer, self._before, self._was_written = cursor.item, self._cells[key], key in self._written
            self._written[key] = None
        self._cells[key] = cell

    def clear(self) -> None:
        """Removes the value."""
        self.set(None)

    def take(self) -> V | None:
        """Removes the value and returns it."""
        value = self.get()
        self.clear()
        return value

    def _begin(self, keys: wire.Keys | None) -> None:
        if keys is not None:
            self._cells = list(unpack(self._type.name, keys.values[self._index]))

    def _undo(self, item: int) -> None:
        if self._writer == item:
            key = self._cursor.key()
            self._cells[key] = self._before
            if not self._was_written:
                del self._written[key]

    def _end(self, effects: wire.Effects) -> None:
        if keys := list(self._written):
            values = pack(self._type.name, [self._cells[key] for key in keys], nullable=True)
            effects.values.append(wire.ValueWrites(self._index, keys, values))
        self._cells, self._written, self._writer, self._before = [], {}, NONE, None


def load_stored(of: ValueType, cell: object, place: str) -> Any:
    """Reads what the bolt itself once wrote, so a failure means that its code has changed."""
    try:
        return of.load(cell, place)
    except UNFIT as error:
        raise Fatal(f"a stored value no longer fits the plugin's type for it: {error}") from None
