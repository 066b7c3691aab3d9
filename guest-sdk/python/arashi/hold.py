"""Keeping a tuple open after `execute` returns."""

from . import wire
from .errors import Misuse
from .report import to_wire
from .transaction import NONE, Cursor


class Holder:
    """Lets a bolt hold tuples, from `Setup.holder`."""

    def __init__(self, cursor: Cursor) -> None:
        self._cursor = cursor
        self._changes: list[tuple[int, wire.HoldChange]] = []

    def hold(self) -> "Held":
        """Keeps the tuple being executed from being acked when `execute` returns."""
        cursor = self._cursor
        if cursor.first_id is None or cursor.item == NONE:
            raise Misuse("only a bolt's `execute` has a tuple to hold")
        held = Held(self, cursor.first_id + cursor.item)
        self._change(held, "hold")
        return held

    def _change(self, held: "Held", action: wire.HoldAction) -> None:
        self._changes.append((self._cursor.item, wire.HoldChange(held._id, action)))

    def _begin(self, keys: wire.Keys | None) -> None:
        pass

    def _undo(self, item: int) -> None:
        while self._changes and self._changes[-1][0] == item:
            self._changes.pop()

    def _end(self, effects: wire.Effects) -> None:
        effects.holds += [change for _, change in self._changes]
        self._changes.clear()


class Held:
    """A tuple whose tree stays open. Unless it is acked or failed within the topology's `timeout`, it is replayed.

    Once it has been settled or has timed out, whatever is done with it is ignored.
    """

    __slots__ = ("_holder", "_id")

    def __init__(self, holder: Holder, id: int) -> None:
        self._holder, self._id = holder, id

    def ack(self) -> None:
        """Says that this bolt is done with it."""
        self._holder._change(self, "ack")

    def fail(self, error: Exception) -> None:
        """Fails it, as if `execute` had raised `error`."""
        if not isinstance(error, Exception):
            raise TypeError("a held tuple fails with an exception, such as `Invalid(why)`")
        self._holder._change(self, to_wire(error))

    def extend(self) -> None:
        """Starts its timeout again."""
        self._holder._change(self, "extend")
