"""An ordered map for each key. It stays in the host, and a call's writes are laid over it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Generic, TypeVar, overload

from .. import wire
from ..data.columns import pack, unpack
from ..data.values import ValueType
from ..errors import Misuse
from ..host import host
from ..transaction import NONE, Cursor
from .overlay import End, Entry, Overlay, scan
from .value import load_stored

K = TypeVar("K")
V = TypeVar("V")
D = TypeVar("D")

ENTRY_BYTES = 16


class MapState(Generic[K, V]):
    """The current key's map, from `Setup.map`. Only the entries that are read enter the plugin's memory.

    It may be changed while it is being walked. It holds copies: to change a list in it, assign the list again.
    """

    def __init__(self, index: int, name: str, sub_key: ValueType, value: ValueType, cursor: Cursor) -> None:
        self._index, self._sub_key, self._value, self._cursor = index, sub_key, value, cursor
        self._place, self._sub_key_place = f"state `{name}`", f"a key of state `{name}`"
        self._overlays: dict[int, Overlay] = {}
        self._writer = NONE
        self._undoing: list[Callable[[], object]] = []
        """Takes back the writes of `_writer`, the last item that wrote."""

    @overload
    def get(self, sub_key: K) -> V | None: ...
    @overload
    def get(self, sub_key: K, default: D) -> V | D: ...
    def get(self, sub_key: K, default: object = None) -> object:
        """The value of one entry, or `default` if there is none."""
        cell = self._read(sub_key)
        return default if cell is None else load_stored(self._value, cell, self._place)

    def __getitem__(self, sub_key: K) -> V:
        if (cell := self._read(sub_key)) is None:
            raise KeyError(sub_key)
        value: V = load_stored(self._value, cell, self._place)
        return value

    def __contains__(self, sub_key: K) -> bool:
        return self._read(sub_key) is not None

    def __setitem__(self, sub_key: K, value: V) -> None:
        self._write(sub_key, self._value.store(value, self._place))

    def __delitem__(self, sub_key: K) -> None:
        """Unlike a dict, it does not mind if there is no such entry: to find out would take a read."""
        self._write(sub_key, None)

    def __iter__(self) -> Iterator[K]:
        return (sub_key for sub_key, _ in self.items())

    def values(self) -> Iterator[V]:
        return (value for _, value in self.items())

    def __bool__(self) -> bool:
        return next(self.items(), None) is not None

    def clear(self) -> None:
        """Removes every entry."""
        key = self._cursor.key()
        self._note(partial(self._overlays.__setitem__, key, self._overlay(key)))
        self._overlays[key] = Overlay(is_cleared=True)

    def items(self, start: K | None = None, end: K | None = None, *, inclusive: bool = False) -> Iterator[tuple[K, V]]:
        """The entries from `start` up to `end`, in order. `end` itself is left out, unless `inclusive`."""
        cursor, overlays = self._cursor, self._overlays
        key, item = cursor.key(), cursor.item
        first = None if start is None else End(self._cell(start), is_included=True)
        last = None if end is None else End(self._cell(end), inclusive)

        def overlay_now() -> Overlay:
            if overlays is not self._overlays or item != cursor.item:
                raise Misuse(f"a scan of {self._place} cannot outlast the tuple that began it")
            return self._overlay(key)

        def read(after: End | None, limit: int) -> tuple[list[Entry], bool]:
            page = host().scan_entries(self._index, key, self._bound(after), self._bound(last), limit)
            sub_keys, cells = unpack(self._sub_key.name, page.sub_keys), unpack(self._value.name, page.values)
            return list(zip(sub_keys, cells, strict=True)), page.more

        return (
            (load_stored(self._sub_key, sub_key, self._sub_key_place), load_stored(self._value, cell, self._place))
            for sub_key, cell in scan(overlay_now, read, first, last)
        )

    def _cell(self, sub_key: K) -> Any:
        return self._sub_key.store(sub_key, self._sub_key_place)

    def _column(self, cells: list[Any]) -> wire.Column:
        return pack(self._sub_key.name, cells, nullable=False)

    def _bound(self, end: End | None) -> wire.Bound | None:
        return None if end is None else wire.Bound(self._column([end.cell]), end.is_included)

    def _overlay(self, key: int) -> Overlay:
        if key not in self._overlays:
            self._overlays[key] = Overlay(is_cleared=False)
        return self._overlays[key]

    def _read(self, sub_key: K) -> Any:
        key, wanted = self._cursor.key(), self._cell(sub_key)
        overlay = self._overlay(key)
        if overlay.is_cleared or wanted in overlay.cells:
            return overlay.cells.get(wanted)
        [cell] = unpack(self._value.name, host().get_entries(self._index, [key], self._column([wanted])))
        return cell

    def _write(self, sub_key: K, cell: object) -> None:
        overlay, written = self._overlay(self._cursor.key()), self._cell(sub_key)
        self._note(partial(overlay.write, written, overlay.write(written, cell)))
        self._cursor.budget -= ENTRY_BYTES + sum(len(it) for it in (written, cell) if isinstance(it, str | bytes))

    def _note(self, undo: Callable[[], object]) -> None:
        if self._writer != self._cursor.item:
            self._writer, self._undoing = self._cursor.item, []
        self._undoing.append(undo)

    def _begin(self, keys: wire.Keys | None) -> None:
        pass

    def _undo(self, item: int) -> None:
        while self._writer == item and self._undoing:
            self._undoing.pop()()

    def _end(self, effects: wire.Effects) -> None:
        overlays, self._overlays, self._writer, self._undoing = self._overlays, {}, NONE, []
        cleared = [key for key, overlay in overlays.items() if overlay.is_cleared]
        keys = [key for key, overlay in overlays.items() for _ in overlay.cells]
        if cleared or keys:
            sub_keys = self._column([sub_key for overlay in overlays.values() for sub_key in overlay.cells])
            cells = [cell for overlay in overlays.values() for cell in overlay.cells.values()]
            values = pack(self._value.name, cells, nullable=True)
            effects.maps.append(wire.MapWrites(self._index, cleared, keys, sub_keys, values))
